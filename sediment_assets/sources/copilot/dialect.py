"""Copilot CLI's tools, and what their results say."""

import re

from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.noise import NOTED, WHOLE, block, form
from sediment_assets.sources.results import Result

COMPACTED = "The conversation history has been summarized to free up context."
REFUSED = re.compile(r"The user rejected this tool call\.")
APPENDED = "system_reminder|reminder"
_MISFIT = r"No match found(?:\Z|:)|Multiple matches found(?:\Z|:)"
_ERROR = re.compile(
    rf"{_MISFIT}|Path (?:does not exist|already exists|not absolute)\Z|Parent directory does not exist\Z"
    r"|Denied by \w+ hook|Permission denied and could not request|Permission to run this tool was denied"
)
_ENDED = re.compile(r"<(?:shellId: \S+ completed|(?:command with id: \S+ )?exited) with exit code (-?\d+)>")
_RUNNING = re.compile(r"<command (?:started in (?:detached )?background )?with (?:shellI|sessionI|i)d: ([^\s>]+).*>")


def result_of(text: str) -> Result | None:
    output, _, last = text.rpartition("\n")
    if ended := _ENDED.fullmatch(last):
        code = int(ended[1])
        return Result("error" if code else "ok", output, code, whole=not text.startswith("Output too large"))
    if running := _RUNNING.fullmatch(last):
        return Result("running", output, process=running[1])
    return Result("refused", text) if REFUSED.match(text) else Result("error", text) if _ERROR.match(text) else None


DIALECT = Dialect(
    tools={"create": "Write", "edit": "Edit", "bash": "Bash", "powershell": "Bash"}
    | dict.fromkeys(("read_bash", "read_powershell"), "BashOutput"),
    keys={"path": "file_path", "file_text": "content", "old_str": "old_string", "new_str": "new_string"}
    | {"shellId": "bash_id", "sessionId": "bash_id"},
    in_prompts=[
        block("current_datetime"),
        block(APPENDED, holding=r"\s*<sql_tables>"),
        block(f"{APPENDED}|system_notification|tools_changed_notice", NOTED),
        form(rf"(?:{COMPACTED}|<skill-context name=|You have not yet marked the task as complete).*", WHOLE),
    ],
    result_of=result_of,
    misfit=_MISFIT,
)
