"""Run commands that nobody has vouched for."""
