"""A stand-in for a model on loopback, which speaks OpenAI's chat completions and Gemini's API."""

import json
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Lock, Thread


class Model(ThreadingHTTPServer):
    """Answers a request that offers tools from `script`: words, or a list of words and pairs of tool and arguments."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url, self.requests, self.script, self.lock = f"http://127.0.0.1:{self.server_port}", [], [], Lock()

    def answer(self, request, is_errand):
        if is_errand:
            return 0, "A summary.", []
        with self.lock:
            self.requests.append(request)
            number, said = len(self.requests), self.script.pop(0) if self.script else "Done."
        said = said if isinstance(said, list) else [said]
        uses = [(f"call_{number}_{place}", *each) for place, each in enumerate(said) if isinstance(each, tuple)]
        return number, "".join(each for each in said if isinstance(each, str)), uses


def as_openai(number, text, uses, key):
    calls = [
        {"index": index, "id": name, "type": "function", "function": {"name": tool, "arguments": json.dumps(given)}}
        for index, (name, tool, given) in enumerate(uses)
    ]
    message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
    choice = {"index": 0, key: message, "finish_reason": "tool_calls" if calls else "stop"}
    usage = {"prompt_tokens": number, "completion_tokens": 5, "total_tokens": number + 5}
    return {"id": f"chat_{number}", "model": "stand-in", "created": 1, "choices": [choice], "usage": usage}


def as_gemini(number, text, uses):
    parts = [{"text": text}] * bool(text) + [{"functionCall": {"name": tool, "args": given}} for _, tool, given in uses]
    usage = {"promptTokenCount": number, "candidatesTokenCount": 5, "totalTokenCount": number + 5}
    return {
        "candidates": [{"content": {"role": "model", "parts": parts}, "finishReason": "STOP"}],
        "usageMetadata": usage,
    }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        is_errand = not request.get("tools") or request.get("tool_choice") == "none"
        said, streams = self.server.answer(request, is_errand), request.get("stream") or "alt=sse" in self.path
        reply = as_gemini(*said) if "contents" in request else as_openai(*said, "delta" if streams else "message")
        self.send_response(200)
        self.send_header("Content-Type", "text/event-stream" if streams else "application/json")
        self.end_headers()
        ending = "data: [DONE]\n\n" if request.get("stream") else ""
        self.wfile.write((f"data: {json.dumps(reply)}\n\n{ending}" if streams else json.dumps(reply)).encode())

    def log_message(self, *_):
        pass


@contextmanager
def stand_in():
    with Model() as model:
        Thread(target=model.serve_forever, daemon=True).start()
        yield model
        model.shutdown()
