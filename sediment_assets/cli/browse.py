"""Read sessions and rows, in a browser or a terminal."""

from typing import Annotated, Any

import typer

from sediment_assets.cli.console import printable

app = typer.Typer()


def print_reading(title: str, row: dict[str, Any]) -> None:
    from rich.console import Console
    from rich.text import Text

    from sediment_assets.browse.reading import reading_of
    from sediment_assets.browse.terminal import lines_of

    console, text = Console(), Text("\n").join(lines_of(title, reading_of(row), printable))
    console.print(text, soft_wrap=True) if console.is_terminal else print(text.plain)


@app.command()
def browse(
    session_id: Annotated[
        str | None, typer.Argument(metavar="[SESSION_ID]", help="Give the address of this session's page.")
    ] = None,
    port: Annotated[int, typer.Option(metavar="N", min=0, max=65535, help="The port on 127.0.0.1; 0 for any.")] = 3100,
) -> None:
    """Search and read the newest build's sessions and rows in a browser, on this machine alone."""
    from sediment_assets.browse.server import HOST, Site, address, listen, serve
    from sediment_assets.engine.lakehouse.store import Store
    from sediment_assets.errors import InputError

    site, path = Site(Store(read_only=True)), "/"
    if session_id is not None:
        if (session_id := session_id.strip()) not in site.view().calls["session_id"]:
            raise InputError(f"the newest build has no visible call of the session {session_id}; search without an id")
        path = address("/session", id=session_id)
    with listen(port) as listener:
        site.warm()
        print(f"http://{HOST}:{listener.getsockname()[1]}{path}", flush=True)
        serve(site, listener)
