"""Commands about session rewards."""

import typer

app = typer.Typer()
