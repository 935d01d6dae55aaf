"""The training sets."""
