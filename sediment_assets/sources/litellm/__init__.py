"""LiteLLM's StandardLoggingPayload: one object per request, with its messages in any of three shapes."""

from sediment_assets.sources.litellm.reader import read, recognises

__all__ = ["read", "recognises"]
