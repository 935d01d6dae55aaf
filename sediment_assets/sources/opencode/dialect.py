"""OpenCode's tools, and what their results say."""

import re

from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.noise import WHOLE, form
from sediment_assets.sources.results import Result

SUM_UP, INTERRUPTED = "What did we do so far?", "[Tool execution was interrupted]"
REFUSED = re.compile(
    r"(?s)(?:Error: )?The user rejected permission to use this specific tool call"
    r"(?: with the following feedback: (.*))?"
)
_MISFIT = (
    r"(?:Error: )?(?:Could not find oldString|oldString (?:not found|and newString)|Found multiple matches for old)"
)
_ERROR = re.compile(
    rf"{_MISFIT}|You must read (?:the )?file |File \S+ (?:has been modified since|not found)|File not found: "
    r"|The user has specified a rule which prevents|The \w+ tool was called with invalid arguments"
    r"|No changes to apply: "
)
_STOPPED = re.compile(r"\n<(?:shell|bash)_metadata>\n(?:\w+ tool terminated command|User aborted the command)")


def result_of(text: str) -> Result | None:
    if text in (INTERRUPTED, "Tool execution aborted") or _STOPPED.search(text[-1000:]):
        return Result("interrupted", text)
    if "The tool call succeeded but the output was truncated" in text[-1000:]:
        return Result("ok", text, whole=False)
    return Result("refused", text) if REFUSED.match(text) else Result("error", text) if _ERROR.match(text) else None


DIALECT = Dialect(
    tools={"write": "Write", "edit": "Edit", "multiedit": "Edit", "patch": "apply_patch", "bash": "Bash"},
    keys={"filePath": "file_path", "oldString": "old_string", "newString": "new_string"},
    in_prompts=[
        form(rf"(?:{re.escape(SUM_UP)}|The following tool was executed by the user)\Z", WHOLE),
        form(r"(?:Called the Read tool with the |<path>[^\n]*</path>\n<type>|<file>\n0*1\|).*", WHOLE),
        form(r"Continue if you have next steps.*", WHOLE),
    ],
    result_of=result_of,
    misfit=_MISFIT,
)
