"""Cursor's tools. Its transcripts hold no results."""

from sediment_assets.sources.dialogue.dialect import Dialect
from sediment_assets.sources.noise import block, form

_QUERY = r"(?P<told><(?!user_query>)[a-z_]+>.*?)?<user_query>\s*(?P<said>.*?)\s*</user_query>\s*"

DIALECT = Dialect(
    tools={"Write": "Write", "StrReplace": "Edit", "ApplyPatch": "apply_patch", "Shell": "Bash"},
    keys={"path": "file_path", "contents": "content", "working_directory": "workdir"},
    in_prompts=[block("timestamp", holding=r"\w+day, "), form(_QUERY, r"\g<told>\g<said>", r"\g<said>")],
)
