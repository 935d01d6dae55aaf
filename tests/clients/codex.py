"""The real Codex, driven over standard input and output as an editor does it, and a stand-in for its model."""

import json
import subprocess
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from threading import Lock, Thread, Timer

CONFIG = """
model_provider = "stand-in"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel = {{ exporter = {logs}, trace_exporter = "none", metrics_exporter = "none" }}

[features]
api_key_model_discovery = false
apps = false
daemon_auto_start = false
daemon_updates = false
plugins = false
remote_plugin = false
shell_snapshot = false
unbounded_connection_retries = false

[model_providers.stand-in]
name = "{name}"
base_url = "http://127.0.0.1:{port}/v1"
env_key = "STAND_IN_KEY"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 1
"""
PATIENCE = 120


def say(words):
    return {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": words}]}


def use(tool, given, **fields):
    if isinstance(given, dict):
        return {"type": "function_call", "name": tool, "arguments": json.dumps(given), **fields}
    return {"type": "custom_tool_call", "name": tool, "input": given, **fields}


class Model(ThreadingHTTPServer):
    """Answers the leading thread from `script`, and the rest from `others`. A call's input tokens are its number."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.requests, self.script, self.others, self.leader, self.lock = [], [], [], None, Lock()
        self.output_tokens, self.unrecorded, self.logs = 5, set(), []

    def answer(self, request, thread):
        with self.lock:
            self.requests.append(request)
            number, script = len(self.requests), self.script if thread == self.leader else self.others
            if request["input"][-1]["type"] == "compaction_trigger":
                items = {"type": "compaction", "encrypted_content": "sealed"}
                self.unrecorded.add(number)
            else:
                items = script.pop(0) if script else say(f"Done ({number}).")
        yield {"type": "response.created", "response": {"id": f"resp_{number}"}}
        for place, item in enumerate(items if isinstance(items, list) else [items]):
            if item is None:  # the connection breaks
                self.unrecorded.add(number)
                return
            ids = {"call_id": f"call_{number}_{place}"} if item["type"].endswith("_call") else {}
            yield {"type": "response.output_item.done", "item": ids | item}
        usage = {
            "input_tokens": number,
            "input_tokens_details": {"cached_tokens": 1},
            "output_tokens": self.output_tokens,
        }
        response = {"id": f"resp_{number}", "usage": usage | {"total_tokens": number + self.output_tokens}}
        yield {"type": "response.completed", "response": response}


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if self.path == "/v1/logs":
            self.server.logs.append(request)
        if self.path != "/v1/responses":
            self.send_response(200 if self.path == "/v1/logs" else 404)
            self.end_headers()
            return
        events = list(self.server.answer(request, self.headers["thread-id"]))
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream")
        self.end_headers()
        self.wfile.write("".join(f"event: {each['type']}\ndata: {json.dumps(each)}\n\n" for each in events).encode())

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    with Model() as model:
        Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()


class Codex:
    def __init__(self, process, model):
        self.process, self.model, self.ids, self.answers = process, model, count(), []
        self.ask("initialize", clientInfo={"name": "tests", "version": "1"}, capabilities={"experimentalApi": True})
        self.send(method="initialized")

    def send(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def until(self, wanted):
        for message in map(json.loads, self.process.stdout):
            if message.get("method", "").endswith("/requestApproval"):
                self.send(id=message["id"], result={"decision": self.answers.pop(0)})
            elif wanted(message):
                return message
        raise AssertionError("Codex ended, or took too long")

    def ask(self, method, **params):
        self.send(id=(number := next(self.ids)), method=method, params=params)
        reply = self.until(lambda message: message.get("id") == number and "method" not in message)
        assert "result" in reply, reply
        return reply["result"]

    def open(self, how="start", **params):
        """Start, resume or fork a thread in which a person is asked before each change."""
        settings = {"approvalPolicy": "untrusted", "sandbox": "danger-full-access"}
        self.model.leader = self.ask(f"thread/{how}", **settings | params)["thread"]["id"]
        return self.model.leader

    def finish(self):
        ended = ("turn/completed", self.model.leader)
        turn = self.until(lambda message: (message.get("method"), message.get("params", {}).get("threadId")) == ended)
        assert (self.model.script, self.answers, turn["params"]["turn"]["error"]) == ([], [], None)
        return turn["params"]["turn"]["id"]

    def turn(self, words, *script, answers=(), **params):
        self.model.script, self.answers = list(script), list(answers)
        said = [{"type": "text", "text": words}] if isinstance(words, str) else words
        self.ask("turn/start", threadId=self.model.leader, input=said, **params)
        return self.finish()

    def compact(self):
        self.ask("thread/compact/start", threadId=self.model.leader)
        self.finish()


@contextmanager
def running(command, home, environment, model, provider="stand-in", logs=False):
    """A provider that is named OpenAI is asked to compact the history itself. `logs` go to the stand-in too."""
    home.mkdir(exist_ok=True)
    collector = f'{{ otlp-http = {{ endpoint = "http://127.0.0.1:{model.server_port}/v1/logs", protocol = "json" }} }}'
    config = CONFIG.format(port=model.server_port, name=provider, logs=collector if logs else '"none"')
    (home / "config.toml").write_text(config)
    env = environment | {"CODEX_HOME": str(home), "STAND_IN_KEY": "dummy"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([command, "app-server"], cwd=home, env=env, **pipes) as process:
        (deadline := Timer(PATIENCE, process.terminate)).start()
        try:
            yield Codex(process, model)
        finally:
            process.stdin.close()
            process.stdout.read()
            deadline.cancel()
