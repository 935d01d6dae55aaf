"""Write synthetic Claude Code transcripts."""

import json
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from difflib import unified_diff
from typing import Any

from sediment_assets.sources.claude_code.edits import FEEDBACK_OPENS, REFUSAL

Json = dict[str, Any]


def text(words: str) -> Json:
    return {"type": "text", "text": words}


@dataclass
class Transcript:
    """Each line is a child of `head` and comes a second after `now`. Set those to rewind or to let time pass.

    Keyword arguments go into the line as they are. Ids are made from `session_id` and `agent_id`.
    """

    session_id: str = "session"
    cwd: str = "/repo"
    now: datetime = datetime(2026, 1, 5, 9, tzinfo=UTC)
    branch: str = "main"
    model: str = "synthetic-model"
    agent_id: str | None = None
    head: str | None = None
    lines: list[Json] = field(default_factory=list)
    _ids: int = 0

    def _id(self, prefix: str) -> str:
        self._ids += 1
        return f"{prefix}_{self.session_id}{self.agent_id or ''}_{self._ids}"

    def add(self, kind: str, **fields: Any) -> Json:
        self.now += timedelta(seconds=1)
        line: Json = {
            "parentUuid": self.head,
            "isSidechain": self.agent_id is not None,
            **({"agentId": self.agent_id} if self.agent_id else {}),
            "type": kind,
            "uuid": self._id("line"),
            "timestamp": self.now.isoformat(),
            "sessionId": self.session_id,
            "cwd": self.cwd,
            "gitBranch": self.branch,
            "version": "2.1.121",
        } | fields
        self.lines.append(line)
        self.head = line["uuid"]
        return line

    def user(self, content: str | list[Json], **fields: Any) -> Json:
        return self.add("user", message={"role": "user", "content": content}, **fields)

    def assistant(self, *blocks: str | Json, **message: Any) -> str:
        """A response, with a line for each block. Keyword arguments go into its message. Returns its id."""
        content = [text(block) if isinstance(block, str) else block for block in blocks]
        stop_reason = "tool_use" if any(block["type"] == "tool_use" for block in content) else "end_turn"
        usage = {"input_tokens": 100 * len(self.lines), "output_tokens": 20 * len(content)}
        message = {"id": self._id("msg"), "model": self.model, "stop_reason": stop_reason, "usage": usage} | message
        for block in content:
            self.add("assistant", message=message | {"role": "assistant", "content": [block]})
        return str(message["id"])

    def tool(self, name: str, **arguments: Any) -> Json:
        """A block to pass to `assistant`, and then to `result` or `refuse`."""
        return {"type": "tool_use", "id": self._id("toolu"), "name": name, "input": arguments}

    def result(self, tool: Json, content: str | list[Json] = "Done.", *, error: bool = False, **fields: Any) -> Json:
        block = {"type": "tool_result", "tool_use_id": tool["id"], "content": content, "is_error": error}
        return self.user([block], **fields)

    def refuse(self, tool: Json, feedback: str | None = None) -> Json:
        words = f" To tell you how to proceed, {FEEDBACK_OPENS}\n{feedback}" if feedback else ""
        return self.result(tool, REFUSAL + words, error=True)

    def edit(self, path: str, old: str, new: str, say: str | None = None) -> Json:
        """A response with one applied edit of a path under `cwd`: a Write if `old` is empty. Returns its block."""
        target = f"{self.cwd}/{path}"
        if old:
            tool = self.tool("Edit", file_path=target, old_string=old, new_string=new)
            patch = [{"lines": list(unified_diff(old.splitlines(), new.splitlines(), lineterm=""))[3:]}]
        else:
            tool, patch = self.tool("Write", file_path=target, content=new), []
        self.assistant(*([say] if say else []), tool)
        self.result(tool, toolUseResult={"filePath": target, "structuredPatch": patch, "userModified": False})
        return tool

    def run(self, command: str, output: str = "", exit_code: int = 0) -> Json:
        """A response with one shell command, and its result. Returns its block."""
        self.assistant(tool := self.tool("Bash", command=command))
        self.result(tool, f"Exit code {exit_code}\n{output}" if exit_code else output, error=bool(exit_code))
        return tool

    def compact(self, summary: str) -> None:
        self.add("system", subtype="compact_boundary", parentUuid=None, logicalParentUuid=self.head)
        self.user(summary, isCompactSummary=True)

    def encode(self) -> bytes:
        return "".join(json.dumps(line) + "\n" for line in self.lines).encode()
