"""LiteLLM's StandardLoggingPayload: one object per request, with its messages in any of three shapes."""
