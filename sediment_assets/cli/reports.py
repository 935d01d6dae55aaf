"""Commands that print reports."""

import typer

app = typer.Typer()
