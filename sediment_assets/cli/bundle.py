"""The command that writes a bundle."""

import typer

app = typer.Typer()
