"""Commands that keep a lakehouse running."""

import typer

app = typer.Typer()
