"""The real model: SmolLM2-1.7B-Instruct under llama.cpp, unless LANGGOAP_TEST_MODEL names one.

The first run puts the model, and llama.cpp from conda-forge, under `.tools/`. That takes 5 GB.
"""

import os
import shutil
import socket
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from langchain.chat_models import init_chat_model
from langchain_core.language_models import BaseChatModel
from langchain_openai import ChatOpenAI

TOOLS = Path(__file__).parents[2] / ".tools"
HOST = "127.0.0.1"
LOCAL_NAME = "smollm2"
MAX_TOKENS = 300  # four times the longest right answer; a small model can go on for ever


def server_program() -> Path:
    if found := shutil.which("llama-server"):
        return Path(found)
    program = TOOLS / "llama.cpp/bin/llama-server"
    if not program.exists():
        if not shutil.which("micromamba"):
            raise SystemExit("Put llama.cpp's llama-server, or micromamba, on the PATH.")
        create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
        subprocess.run([*create, "llama.cpp=*=cpu*", "-p", program.parents[1]], check=True)
    return program


def weights() -> Path:
    path = TOOLS / "smollm2-q8_0.gguf"
    if not path.exists():
        TOOLS.mkdir(exist_ok=True)
        unfinished, script = path.with_suffix(".part"), Path(__file__).with_name("to_gguf.py")
        run = ["uv", "run", "--no-project", "--with", "gguf", "--with", "huggingface_hub"]
        subprocess.run([*run, "python", "-I", script, unfinished], check=True)
        unfinished.rename(path)
    return path


@contextmanager
def real_model() -> Iterator[BaseChatModel]:
    if name := os.environ.get("LANGGOAP_TEST_MODEL"):
        yield init_chat_model(name)
        return
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        port = str(probe.getsockname()[1])
    command = [server_program(), "-m", weights(), "--host", HOST, "--port", port]
    command += ["--jinja", "-c", "8192", "-np", "1"]
    log = TOOLS / "llama-server.log"
    with log.open("w") as out, subprocess.Popen(command, stdout=out, stderr=out) as server:
        try:
            while "all slots are idle" not in log.read_text(errors="replace"):
                if server.poll() is not None:
                    raise SystemExit(f"llama-server did not start; see {log}.")
                time.sleep(0.2)
            yield ChatOpenAI(
                model=LOCAL_NAME,
                base_url=f"http://{HOST}:{port}/v1",
                api_key="none",
                temperature=0,
                max_tokens=MAX_TOKENS,
            )
        finally:
            server.terminate()
