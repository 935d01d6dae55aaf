"""Gemini CLI's tools, and what their results say."""

import re

from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.noise import WHOLE, form
from sediment_assets.sources.results import Result

_CANCELLED = r"\[Operation Cancelled\]"
REFUSED = re.compile(
    rf'{_CANCELLED} Reason: User (?:denied execution|did not allow tool call)|Tool "\w+" was canceled by the user'
)
_INTERRUPTED = re.compile(rf"{_CANCELLED}|Command was (?:automatically )?cancelled ")
_MISFIT = r"Failed to edit, |Could not find an exact match for |No changes to apply\. "
_ERROR = re.compile(
    rf'{_MISFIT}|Tool execution (?:for "[^"]+" )?(?:denied|blocked)|Tool "[^"]+" not found|File not found[.:]'
    r"|Path not in workspace|params(?:/\S+)? must |Error (?:writing to file|executing edit)"
)
_WRAPPED = re.compile(r"(?s)<untrusted_context>\n(.*)\n</untrusted_context>")
_BACKGROUND = re.compile(r"Command (?:moved to|is running in) background")
_OPENING = re.compile(r"(?s)(?:Command: .*?\nDirectory: [^\n]*\n)?Output: (?:\(empty\)(?=\n))?")
_ENDING = re.compile(
    r"(?:\nError: \(none\))?(?:\nExit Code: (?:(-?\d+)|\(none\)))?(?:\nSignal: (?:\(none\)|0|(\w+)))?"
    r"(?:\nBackground PIDs: .*)?\nProcess Group PGID: \S+\Z"
)


def result_of(text: str) -> Result | None:
    """A command's exit code is stated only if it is not 0."""
    text = wrapped[1] if (wrapped := _WRAPPED.fullmatch(text)) else text
    opening = _OPENING.match(text)
    if (opening or text.startswith("Output too large.")) and (ending := _ENDING.search(text, max(len(text) - 500, 0))):
        output, code = text[opening.end() if opening else 0 : ending.start()], int(ending[1] or 0)
        return Result("interrupted", output) if ending[2] else Result("error" if code else "ok", output, code)
    if REFUSED.match(text):
        return Result("refused", text)
    if _INTERRUPTED.match(text):
        return Result("interrupted", text)
    return Result("running", "") if _BACKGROUND.match(text) else Result("error", text) if _ERROR.match(text) else None


DIALECT = Dialect(
    tools={"write_file": "Write", "replace": "Edit", "run_shell_command": "Bash"},
    keys={"dir_path": "workdir", "directory": "workdir"},
    in_prompts=[
        form(r"<(session_context|state_snapshot|hook_context)>.*?</\1>\s*", WHOLE),
        form(r"System: (?:Please continue|Potential loop detected).*", WHOLE),
        form(r"(?P<said>[^\0]*?)\n--- Content from referenced files ---.*", WHOLE, r"\g<said>"),
    ],
    result_of=result_of,
    misfit=_MISFIT,
)
