"""A stand-in for Anthropic's Messages API, and a scripted person at the real Claude Code."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

PATIENCE_SECONDS = 120
USAGE = {"input_tokens": 10, "cache_read_input_tokens": 200, "cache_creation_input_tokens": 30, "output_tokens": 5}
_DELTAS = {
    "text": ("text", "text_delta", "text"),
    "thinking": ("thinking", "thinking_delta", "thinking"),
    "tool_use": ("input", "input_json_delta", "partial_json"),
}


def text(words):
    return {"type": "text", "text": words}


def thought(words):
    return {"type": "thinking", "thinking": words, "signature": "c2lnbmVk"}


def tool(name, **arguments):
    return {"type": "tool_use", "name": name, "input": arguments}


def _events(message):
    yield {"type": "message_start", "message": message | {"content": [], "stop_reason": None}}
    for index, block in enumerate(message["content"]):
        key, kind, member = _DELTAS[block["type"]]
        whole = json.dumps(block[key]) if key == "input" else block[key]
        yield {"type": "content_block_start", "index": index, "content_block": block | {key: type(block[key])()}}
        yield {"type": "content_block_delta", "index": index, "delta": {"type": kind, member: whole}}
        if signature := block.get("signature"):
            delta = {"type": "signature_delta", "signature": signature}
            yield {"type": "content_block_delta", "index": index, "delta": delta}
        yield {"type": "content_block_stop", "index": index}
    yield {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": USAGE}
    yield {"type": "message_stop"}


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        if "count_tokens" in self.path:
            kind, body = "application/json", json.dumps({"input_tokens": 10})
        elif request.get("stream"):
            events = _events(self.server.answer(request))
            kind, body = "text/event-stream", "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in events)
        else:
            kind, body = "application/json", json.dumps(self.server.answer(request))
        self.send_response(200)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


class StandIn(ThreadingHTTPServer):
    """Gives the next scripted answer to the latest prompt in a request, and keeps each request by response id."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.script, self.requests, self._numbers = {}, {}, count(1)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def answer(self, request):
        number = next(self._numbers)
        heard = json.dumps([message for message in request["messages"] if message["role"] == "user"])
        answers = self.script.get(max(self.script, key=heard.rfind, default=None))
        blocks = answers.pop(0) if answers and request.get("tools") else [text(f"That is all ({number}).")]
        content = [
            {"id": f"toolu_{number}_{place}"} | block if block["type"] == "tool_use" else block
            for place, block in enumerate(blocks)
        ]
        self.requests[response_id := f"msg_{number:03}"] = request
        stop_reason = "tool_use" if content[-1]["type"] == "tool_use" else "end_turn"
        message = {"id": response_id, "type": "message", "role": "assistant", "model": request["model"]}
        return message | {"content": content, "stop_reason": stop_reason, "usage": USAGE}


class Person:
    """Types prompts, and approves each tool call unless it is one that they object to."""

    def __init__(self, command, folder, environment, model):
        self._command, self._folder = command, folder
        self.objections = {}
        """By a text in the tool's arguments, the answer to the client."""
        self.rules = []
        """What they allow from then on, when they approve."""
        self._environment = environment | {
            "CLAUDE_CONFIG_DIR": f"{environment['HOME']}/.claude",
            "ANTHROPIC_BASE_URL": f"http://127.0.0.1:{model.server_port}",
            "ANTHROPIC_API_KEY": "dummy",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_TELEMETRY": "1",
            "DISABLE_ERROR_REPORTING": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def _verdict(self, question):
        refusals = (answer for words, answer in self.objections.items() if words in json.dumps(question["input"]))
        refusal = next(refusals, None)
        approval = {"behavior": "allow", "updatedInput": question["input"], "updatedPermissions": self.rules}
        return {"behavior": "deny"} | refusal if refusal else approval

    def talk(self, *prompts, options=(), mode="manual"):
        """One run of the client. Returns its session's id."""
        streams = ["--input-format=stream-json", "--output-format=stream-json", "--permission-prompt-tool=stdio"]
        command = [self._command, "--print", "--verbose", f"--permission-mode={mode}", *streams, *options]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen(command, cwd=self._folder, env=self._environment, **pipes) as run:
            (timer := threading.Timer(PATIENCE_SECONDS, run.kill)).start()
            try:
                return [self._turn(run, prompt) for prompt in prompts][-1]
            finally:
                run.communicate()
                timer.cancel()

    def _turn(self, run, prompt):
        print(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}), file=run.stdin, flush=True)
        for event in map(json.loads, run.stdout):
            if event["type"] == "control_request":
                answer = {"request_id": event["request_id"], "response": self._verdict(event["request"])}
                reply = {"type": "control_response", "response": {"subtype": "success"} | answer}
                print(json.dumps(reply), file=run.stdin, flush=True)
            elif event["type"] == "result":
                return event["session_id"]
        raise AssertionError(f"the client ended before it answered {prompt!r}")
