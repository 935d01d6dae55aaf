"""The command that reads a clone and its transcripts."""

import typer

app = typer.Typer()
