"""What Codex's tool results say."""

import json
import re
from contextlib import suppress

from sediment_assets.sources.results import Result

BY_PERSON = r"rejected by (?:the )?user(?! approval)"  # "by user approval settings" is a rule
REFUSED = re.compile(rf"""(?:\w+ failed.*Rejected\W+)?(?:patch |(?:exec )?command )?{BY_PERSON}""", re.IGNORECASE)
INTERRUPTED = re.compile(r"(?:Wall time.*\n)?aborted by user\b")
MISFIT = re.compile(r"Failed to find (?:expected lines in|context) |[Ii]nvalid (?:patch )?hunk (?:at|on) line")
_HEADER = re.compile(
    r"(?:Command: (?s:.*?)\n)?(?:Chunk ID: \w+\n)?(?:Wall time: .*\n)?"
    r"(?:(?:Process exited with code|Exit code:) (-?\d+)|Process running with session ID (\d+))\n"
    r"(?:(?:Wall time|Original token count|Total output lines): .*\n)*Output:\n?"
)
_SCRIPT = re.compile(r"Script (completed|failed|running|terminated).*\n(?:Wall time.*\n)?(?:Output:\n*)?")
_ERROR = re.compile(
    r"(?:apply_patch verification|exec_command|write_stdin) failed|failed (?:to parse|in sandbox)|patch rejected"
)


def _ended(output: str, code: int) -> Result:
    return Result("error" if code else "ok", output, code)


def result_of(text: str) -> Result | None:
    """None if it has none of Codex's forms."""
    if header := _HEADER.match(text):
        output = text[header.end() :]
        return _ended(output, int(header[1])) if header[1] else Result("running", output, process=header[2])
    if script := _SCRIPT.match(text):  # it prints what it likes of a command, which may still be running
        output = text[script.end() :]
        if script[1] != "completed":
            return Result("running" if script[1] == "running" else "error", output)
        return result_of(output) or Result("ok", output, whole=False)
    with suppress(ValueError, RecursionError):
        match text.startswith("{") and json.loads(text):
            case {"output": str(output), "metadata": {"exit_code": int(code)}} | {
                "output": str(output),
                "exit_code": int(code),
            }:
                return _ended(output, code)
            case {"output": str(output), "session_id": int(process)}:
                return Result("running", output, process=str(process))
    if REFUSED.match(text):
        return Result("refused", text)
    if INTERRUPTED.match(text):
        return Result("interrupted", text)
    return Result("error", text) if _ERROR.match(text) else None
