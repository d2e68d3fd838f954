"""Local stand-ins for OpenAI and LangSmith, for their real clients to talk to."""

import json
from contextlib import contextmanager
from email import message_from_bytes
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

from jsonschema import Draft202012Validator
from langchain_openai import ChatOpenAI


@contextmanager
def serving(respond, *, as_events=False):
    """The URL of a server on 127.0.0.1. `respond(path, headers, body)` gives a status and JSON.

    `as_events`, that is a list, which is sent as server-sent events.
    """

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            status, data = respond(self.path, self.headers, body)
            payload = ("".join(map(_event, data)) if as_events else json.dumps(data)).encode()
            self.send_response(status)
            self.send_header(
                "Content-Type", "text/event-stream" if as_events else "application/json"
            )
            self.send_header("Content-Length", str(len(payload)))
            self.end_headers()
            self.wfile.write(payload)

        do_GET = do_POST

        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def _event(data):
    return f"event: {data.get('type', '')}\ndata: {json.dumps(data)}\n\n"


_KEYWORDS = {"type", "description", "properties", "required", "additionalProperties"}
_KEYWORDS |= {"items", "enum", "anyOf"}


def _parts(schema, depth=1):
    yield schema, depth
    for child in (*schema.get("properties", {}).values(), *filter(None, [schema.get("items")])):
        yield from _parts(child, depth + 1)
    for option in schema.get("anyOf", ()):
        yield from _parts(option, depth)


def strict_mode_problems(schema):
    """What OpenAI's strict structured output would reject."""
    parts = [part for part, _ in _parts(schema)]
    objects = [it for it in parts if it.get("type") == "object"]
    enums = [it["enum"] for it in parts if "enum" in it]
    names = [name for it in objects for name in it.get("properties", ())]
    rules = {
        "the root is an object": schema.get("type") == "object",
        "known keywords": all(it.keys() <= _KEYWORDS for it in parts),
        "everything is typed": all("type" in it or "anyOf" in it for it in parts),
        "closed objects": all(it.get("additionalProperties") is False for it in objects),
        "all required": all(it.get("required") == list(it.get("properties", ())) for it in objects),
        "no empty enum": all(enums),
        "10 levels": max(depth for _, depth in _parts(schema)) <= 10,
        "5,000 properties": len(names) <= 5_000,
        "1,000 enum values": sum(map(len, enums)) <= 1_000,
        "15,000 in a long enum": all(len(it) <= 250 or len("".join(it)) <= 15_000 for it in enums),
        "120,000 characters": len("".join(names + [v for it in enums for v in it])) <= 120_000,
    }
    return [rule for rule, holds in rules.items() if not holds]


def call(name, **arguments):
    """One entry of an answer's `calls`."""
    return {"intent": name, "name": name} | ({"arguments": arguments} if arguments else {})


class OpenAI:
    """Answers with the scripted forms, which must fit the schema, or with a raw message."""

    def __init__(self):
        self.script, self.requests = [], []

    def __call__(self, path, headers, body):
        request = json.loads(body)
        self.requests.append(request)
        wanted = request["response_format"]["json_schema"]
        problems = strict_mode_problems(wanted["schema"]) if wanted["strict"] else ["not strict"]
        message = self.script.pop(0)
        if "role" not in message:
            blank = {name: [] for name in wanted["schema"]["properties"]}
            errors = Draft202012Validator(wanted["schema"]).iter_errors(blank | message)
            problems += [error.message for error in errors]
            message = {"role": "assistant", "content": json.dumps(blank | message)}
        if problems:
            return 400, {"error": {"message": f"Invalid schema: {problems}"}}
        choice = {"index": 0, "finish_reason": "stop", "message": message}
        return 200, {"id": "1", "object": "chat.completion", "model": "m", "choices": [choice]}


@contextmanager
def scripted_openai():
    """An `OpenAI` mock, whose `llm` is the real client."""
    mock = OpenAI()
    with serving(mock) as mock.url:
        mock.llm = ChatOpenAI(model="gpt-4o-mini", base_url=mock.url, api_key="-", max_retries=0)
        yield mock


class LangSmith:
    """Collects runs by id, merging each one's post and patch."""

    def __init__(self):
        self.runs = {}

    def __call__(self, path, headers, body):
        if path == "/info":
            return 200, {"batch_ingest_config": {"use_multipart_endpoint": True} | _BATCHING}
        assert path == "/runs/multipart"
        head = f"Content-Type: {headers['Content-Type']}\r\n\r\n".encode()
        for part in message_from_bytes(head + body).get_payload():
            _, run_id, *field = part.get_param("name", header="content-disposition").split(".")
            data = json.loads(part.get_payload(decode=True))
            fields = {field[0]: data} if field else data
            self.runs.setdefault(run_id, {}).update({k: v for k, v in fields.items() if v})
        return 202, {}

    def paths(self):
        """Each run's name after those of its ancestors, once the nesting is seen to be sound."""
        found = []
        for run in sorted(self.runs.values(), key=lambda it: it["dotted_order"]):
            ids = [step[-36:] for step in run["dotted_order"].split(".")]
            assert (ids[0], ids[-1]) == (run["trace_id"], run["id"])
            assert "end_time" in run, f"{run['name']} was left open"
            if len(ids) > 1:
                parent = self.runs[run["parent_run_id"]]
                assert run["dotted_order"].rpartition(".")[0] == parent["dotted_order"]
                assert run["session_name"] == parent["session_name"]
            found.append("/".join(self.runs[it]["name"] for it in ids))
        return found


_BATCHING = {
    "size_limit": 100,
    "size_limit_bytes": None,
    "scale_up_nthreads_limit": 1,
    "scale_up_qsize_trigger": 1000,
    "scale_down_nempty_trigger": 4,
}
