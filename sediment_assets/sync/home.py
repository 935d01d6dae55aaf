"""Where a laptop keeps what it knows of its syncs. A hook imports this, so it must load at once."""

from pathlib import Path

from platformdirs import user_state_path

from sediment_resources.privacy import make_private


def state_folder() -> Path:
    make_private(folder := user_state_path("sediment") / "sync")
    return folder
