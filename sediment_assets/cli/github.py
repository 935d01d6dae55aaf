"""The command that polls GitHub."""

import typer

app = typer.Typer()
