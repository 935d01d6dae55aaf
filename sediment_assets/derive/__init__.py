"""Derivations: pure functions of frames. A parameter is named after the fact table or the step that it reads."""
