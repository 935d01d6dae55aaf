"""Codex rollouts: one file per thread, with a line for each item of the conversation and each event."""

from sediment_assets.sources.codex.entries import recognises
from sediment_assets.sources.codex.places import workplaces
from sediment_assets.sources.codex.reader import read

__all__ = ["read", "recognises", "workplaces"]
