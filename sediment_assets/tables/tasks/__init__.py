"""Commits as tasks: what was asked, and the tests that tell whether it was done."""
