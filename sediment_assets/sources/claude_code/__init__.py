"""Claude Code transcripts: one file per session or subagent, with a line for each content block."""
