"""Pi's tools, and what their results say."""

import re

from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.noise import WHOLE, form
from sediment_assets.sources.results import Result

COMPACTED = "The conversation history before this point was compacted into the following summary:"
BRANCHED = "The following is a summary of a branch that this conversation came back from:"
REFUSED = re.compile(r"(?i)(?:Blocked|Denied|Rejected) by (?:the )?user\.?\Z")
"""Pi asks nobody. These are the words of extensions that do."""
_MISFIT = r"Could not find (?:the exact text|edits\[\d+\]) in |Found \d+ occurrences of |No changes made to "
_ERROR = re.compile(
    rf"{_MISFIT}|Could not edit file: |E[A-Z]{{4,}}: [a-z ]+, \w+ '|Validation failed for tool |edits\[\d+\]"
    r"|Tool \S+ not found\Z|Tool execution was blocked"
)
_ENDING = re.compile(r"Command (?:exited with code (\d+)|aborted|timed out after \S+ seconds|terminated without an .*)")
NO_RESULT = "No result provided"


def result_of(text: str) -> Result | None:
    output, _, last = text.rpartition("\n\n")
    if ended := _ENDING.fullmatch(last):
        return Result("error", output, int(ended[1])) if ended[1] else Result("interrupted", output)
    if text in (NO_RESULT, "Operation aborted"):
        return Result("interrupted", text)
    if text == "(no output)":
        return Result("ok", "")
    return Result("refused", text) if REFUSED.match(text) else Result("error", text) if _ERROR.match(text) else None


DIALECT = Dialect(
    tools={"write": "Write", "edit": "Edit", "bash": "Bash", "powershell": "Bash"},
    keys={"path": "file_path", "oldText": "old_string", "newText": "new_string"},
    in_prompts=[
        form(rf"(?:{COMPACTED}|{BRANCHED}|Ran `[^\n]*`\n(?:```|\(no output\))).*", WHOLE),
        form(r'<skill name="[^\n]*>\n.*?\n</skill>\s*', WHOLE),
    ],
    result_of=result_of,
    misfit=_MISFIT,
)
