"""Claude Code transcripts: one file per session or subagent, with a line for each content block."""

from sediment_assets.sources.claude_code.entries import recognises, working_directories
from sediment_assets.sources.claude_code.reader import read

__all__ = ["read", "recognises", "working_directories"]
