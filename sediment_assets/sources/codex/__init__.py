"""Codex rollouts: one file per thread, with a line for each item of the conversation and each event."""
