"""The real model: SmolLM2-1.7B-Instruct under Ollama, unless LANGGOAP_TEST_MODEL names one.

The first run puts the model, and Ollama from conda-forge, under `.tools/`. That takes 7 GB.
conda-forge's llama.cpp is built for SSE3 alone. Its Ollama picks kernels for the CPU that it finds.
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
OLLAMA = "ollama=0.24.0=cpu*"
HOST = "127.0.0.1"
LOCAL_NAME = "smollm2"
MAX_TOKENS = 300  # four times the longest right answer; a small model can go on for ever

# The template is SmolLM2's own. Ollama's default penalty would work against copying an id.
MODELFILE = '''\
FROM "{weights}"
TEMPLATE """{{{{ range .Messages }}}}<|im_start|>{{{{ .Role }}}}
{{{{ .Content }}}}<|im_end|>
{{{{ end }}}}<|im_start|>assistant
"""
PARAMETER repeat_penalty 1
PARAMETER num_ctx 4096
PARAMETER num_thread 1
'''


def server_program() -> Path:
    program = TOOLS / "ollama/bin/ollama"
    if program.exists():
        return program
    if found := shutil.which("ollama"):
        return Path(found)
    if not shutil.which("micromamba"):
        raise SystemExit("Put ollama, or micromamba, on the PATH.")
    create = ["micromamba", "create", "-qy", "--override-channels", "-c", "conda-forge"]
    subprocess.run([*create, OLLAMA, "-p", program.parents[1]], check=True)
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
    program, home = server_program(), TOOLS / "ollama-home"
    home.mkdir(parents=True, exist_ok=True)
    modelfile, log = home / "Modelfile", home / "server.log"
    modelfile.write_text(MODELFILE.format(weights=weights()))
    with socket.socket() as probe:
        probe.bind((HOST, 0))
        address = f"{HOST}:{probe.getsockname()[1]}"
    # A server of its own, which leaves the user's models and settings alone.
    env = {"HOME": str(home), "OLLAMA_HOST": address, "OLLAMA_NO_CLOUD": "1"}
    with (
        log.open("w") as out,
        subprocess.Popen([program, "serve"], env=env, stdout=out, stderr=out) as server,
    ):
        try:
            while "Listening on" not in log.read_text(errors="replace"):
                if server.poll() is not None:
                    raise SystemExit(f"Ollama did not start; see {log}.")
                time.sleep(0.2)
            create = [program, "create", LOCAL_NAME, "-f", modelfile]
            subprocess.run(create, env=env, stdout=out, stderr=out, check=True)
            yield ChatOpenAI(
                model=LOCAL_NAME,
                base_url=f"http://{address}/v1",
                api_key="none",
                temperature=0,
                extra_body={"max_tokens": MAX_TOKENS},  # Ollama reads only this older name
            )
        finally:
            server.terminate()
