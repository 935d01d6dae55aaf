"""Claude Code transcripts: one file per session or subagent, with a line for each content block."""

from sediment_assets.sources.claude_code.entries import recognises
from sediment_assets.sources.claude_code.places import workplaces
from sediment_assets.sources.claude_code.reader import read

__all__ = ["read", "recognises", "workplaces"]
