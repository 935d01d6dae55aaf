"""Synthetic files of the formats that are read."""

import io
import json
from datetime import UTC, datetime, timedelta

from sediment_assets.facts.records import Record, Source
from sediment_assets.sources.formats import open_reader
from sediment_assets.sources.lines import split_records

START = datetime(2026, 1, 5, 9, tzinfo=UTC)
APPLIED = "Success. Updated the following files:\nM a.py\n"


def jsonl(records):
    return "".join(json.dumps(record) + "\n" for record in records).encode()


def readings(content, kind=Record, settled=True):
    """What the reader that recognises the content gives."""
    found = open_reader(Source("file", split_records(io.BytesIO(content)), settled))
    return [reading for reading in found if isinstance(reading, kind)]


def rows(content, table="inference_calls", settled=True):
    return [record.fields for record in readings(content, settled=settled) if record.table == table]


def brief(messages):
    """Each message as "role: part, part"."""
    return [
        f"{message['role']}: "
        + ", ".join(part.get("content") or part.get("name") or part["result"] for part in message["parts"])
        for message in map(json.loads, messages)
    ]


def patch(files):
    """Codex's patch that adds these files."""
    added = (
        f"*** Add File: {path}\n" + "".join(f"+{line}\n" for line in text.splitlines()) for path, text in files.items()
    )
    return f"*** Begin Patch\n{''.join(added)}*** End Patch"


class Rollout:
    """A Codex thread, of a newer client if it has `tools`. With a `parent`, it opens with that one's lines."""

    def __init__(self, cwd="/repo", now=START, parent=None, tools=None):
        self.now, self.lines, self.tokens = now, [], 0
        self.id = self.new_id()
        meta = {"id": self.id, "cwd": cwd, "base_instructions": {"text": "Be exact."}, "model_provider": "openai"}
        self.add("session_meta", **meta, forked_from_id=parent and parent.id)
        if parent:
            self.lines += [line | {"timestamp": self.now.isoformat()} for line in parent.lines]
            self.tokens = parent.tokens
        if tools:
            self.item("additional_tools", role="developer", tools=tools)
            self.item("message", role="developer", content="Be exact.")
        self.add("turn_context", cwd=cwd, model="synthetic-model")

    def new_id(self):
        digits = f"{int(self.now.timestamp() * 1000):012x}"
        return f"{digits[:8]}-{digits[8:]}-7000-8000-000000000000"

    def add(self, kind, **payload):
        self.now += timedelta(seconds=1)
        self.lines.append({"timestamp": self.now.isoformat(), "type": kind, "payload": payload})

    def item(self, kind, **fields):
        self.add("response_item", type=kind, **fields)

    def event(self, kind, **fields):
        self.add("event_msg", type=kind, **fields)

    def user(self, words, turn_id=None):
        self.event("task_started", turn_id=turn_id or self.new_id())
        self.item("message", role="user", content=[{"type": "input_text", "text": words}])
        self.event("user_message", message=words)

    def count(self, more=30):
        self.tokens += more
        usage = {"input_tokens": 20, "output_tokens": 10}
        self.event("token_count", info={"total_token_usage": {"total_tokens": self.tokens}, "last_token_usage": usage})

    def say(self, words):
        self.item("message", role="assistant", content=[{"type": "output_text", "text": words}])
        self.event("agent_message", message=words)
        self.count()

    def call(self, name, given, output=APPLIED, changes=None, patch_id=None, call_id=None):
        call_id = call_id or f"call_{self.new_id()}"
        kind = "function_call" if isinstance(given, dict) else "custom_tool_call"
        arguments = {"arguments": json.dumps(given)} if isinstance(given, dict) else {"input": given}
        self.item(kind, call_id=call_id, name=name, **arguments)
        self.count()
        if changes:
            self.event("patch_apply_end", call_id=patch_id or call_id, success=True, changes=changes)
        self.item(f"{kind}_output", call_id=call_id, output=output)
        return call_id

    def encode(self):
        return jsonl(self.lines)


def answer(content=None, tool=None):
    """A response in OpenAI's chat shape. `tool` is an Anthropic block."""
    calls = tool and [{"id": tool["id"], "function": {"name": tool["name"], "arguments": json.dumps(tool["input"])}}]
    return {
        "choices": [
            {"finish_reason": "stop", "message": {"role": "assistant", "content": content, "tool_calls": calls}}
        ]
    }


def payload(**fields):
    """A LiteLLM log entry."""
    return {
        "id": "chatcmpl-1",
        "call_type": "acompletion",
        "status": "success",
        "startTime": START.timestamp(),
        "endTime": START.timestamp() + 1.5,
        "model": "synthetic-model",
        "custom_llm_provider": "openai",
        "prompt_tokens": 20,
        "completion_tokens": 10,
        "metadata": {"session_id": "session", "user_api_key_user_email": "dev@example.com"},
        "messages": [{"role": "user", "content": "go"}],
        "response": answer("done"),
    } | fields


def _attributes(values):
    kinds = {str: "stringValue", bool: "boolValue", int: "intValue", float: "doubleValue"}
    return [
        {"key": key, "value": {kinds[type(value)]: str(value) if type(value) is int else value}}
        for key, value in values.items()
    ]


def otlp(name, values, resource=None, seconds=60):
    """A batch of one event, named and timed as its client does it."""
    time = str(int(START.timestamp() + seconds) * 10**9)
    record = {"attributes": _attributes(values | {"event.name": name, "user.email": "dev@example.com"})}
    record |= (
        {"timeUnixNano": "0", "observedTimeUnixNano": time} if name.startswith("codex") else {"timeUnixNano": time}
    )
    logs = {"resource": {"attributes": _attributes(resource or {})}, "scopeLogs": [{"logRecords": [record]}]}
    return {"resourceLogs": [logs]}


def decided(tool_id, decision="accept", source="user_temporary"):
    values = {"session.id": "session", "tool_use_id": tool_id, "tool_name": "Write"}
    return otlp("claude_code.tool_decision", values | {"decision": decision, "source": source})
