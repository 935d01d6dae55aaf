"""Cursor's agent, in the editor and on the command line."""
