"""What tables need to know of an agent, which `sources/vocabulary.py` asks on their behalf."""

from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

from sediment_assets.sources.noise import Form
from sediment_assets.sources.results import Result


class Dialect(NamedTuple):
    tools: Mapping[str, str]
    """Its tools that edit files or run commands, each with Claude Code's or Codex's name for the like."""
    keys: Mapping[str, str]
    """The same for their arguments, where they differ."""
    in_prompts: Sequence[Form]
    """What the client adds in the user's name."""
    result_of: Callable[[str], Result | None] = lambda _: None
    """None if the text has none of its forms."""
    misfit: str = "(?!)"
    """How the result of an edit starts that blames its text."""
