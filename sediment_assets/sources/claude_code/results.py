"""What Claude Code's tool results say. A message keeps a result's text, and not its mark as an error."""

import re
from typing import Any

from sediment_assets.sources.results import Result

# The second wording is for a subagent. Without its last sentence, it means that there was nobody to ask.
REFUSED = re.compile(
    r"\s*(?:Error: |<tool_use_error>)?(?:The user doesn.t want to proceed"
    r"|Permission for this tool use was denied\. The tool use was rejected)"
)
MISFIT = re.compile(
    r"\A(?:Error: |<tool_use_error>)(?:String to replace not found|Found \d+ matches of the string|No changes to make)"
)
STOPPED = "this call was stopped while running, not refused"
_EXIT = re.compile(r"(?:Error: )?Exit code:? (\d+)\b\n?")
_BACKGROUND = re.compile(r"Command .{0,120}?background.{0,40}?ID: (\w+)")
_POLLED = re.compile(r"(?:<retrieval_status>.*?)?<status>(\w+)</status>\s*(?:<exit_code>(\d+)<)?", re.DOTALL)
_INTERRUPTED = re.compile(r"(?:Error: )?(?:\[Request interrupted|Command timed out|Interrupted by user)")
_ERROR = re.compile(
    r"<tool_use_error>|Error: |(?:Hook )?PreToolUse:|Permission (?:for this|to use)|Claude requested permissions"
    r"|This (?:Bash )?command (?:requires|contains)|\[Tool result missing|\S+ is temporarily unavailable"
    r"|Working directory .* was deleted|File does not exist|File content .* exceeds|EISDIR: |MCP error "
)
_OWN_LINES = re.compile(r"(?ms)^\(\w+ completed with no output\)$|^Shell cwd was reset to .*|<system-reminder>.*")
_OWN_WORDS = ("with no output)", "Shell cwd was", "<system-reminder>")
"""A quick test for those, which most results fail."""


def _is_whole(output: str) -> bool:
    return not (output.startswith("<persisted-output>") or output.rstrip().endswith("truncated] ..."))


def result_of(text: str) -> Result:
    output = _OWN_LINES.sub("", text) if any(words in text for words in _OWN_WORDS) else text
    if STOPPED in text[:1000] or _INTERRUPTED.match(text):
        return Result("interrupted", output)
    if REFUSED.match(text):
        return Result("refused", output)
    if ended := _EXIT.match(output):
        return Result("error", output[ended.end() :], int(ended[1]), whole=_is_whole(output))
    if started := _BACKGROUND.match(text):
        return Result("running", "", process=started[1])
    if polled := _POLLED.match(text):
        shown = "\n".join(re.findall(r"(?s)<(?:output|stdout|stderr)>\n?(.*?)</(?:output|stdout|stderr)>", text))
        if not polled[2]:
            return Result("running" if polled[1] == "running" else "interrupted", shown)
        return Result("error" if int(polled[2]) else "ok", shown, int(polled[2]))
    return Result("error" if _ERROR.match(text) else "ok", output, whole=_is_whole(output))


def states_failures(client: dict[str, Any]) -> bool:
    """Whether a command's result that states no exit code had code 0. That is known to hold from version 2.1."""
    return not re.match(r"[01]\.|2\.0\.", str(client.get("version")))
