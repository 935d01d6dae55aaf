"""What an agent runs when a session ends. It starts a sync that outlives it, and returns at once, without a word."""

import json
import os
import select
import subprocess
import sys
from contextlib import suppress

from sediment_assets.sync.home import state_folder

LOG = "last-hook.log"
PATIENCE_SECONDS = 0.2


def _ended() -> list[str]:
    """Most agents name the session's transcript on standard input."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        said = os.read(0, 2**16) if select.select([0], [], [], PATIENCE_SECONDS)[0] else b""
        if path := json.loads(said)["transcript_path"]:
            return [f"--ended={path}"]
    return []


def launch() -> None:
    """Not in the agent's folder, whose modules and `.env` are a repository's."""
    command = [sys.executable, "-P", "-c", "import os, sediment_assets.cli as cli; os.nice(10); cli.main()", "sync"]
    with (state_folder() / LOG).open("wb") as log:
        subprocess.Popen(
            [*command, *_ended()],
            cwd=state_folder(),
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            start_new_session=True,
        )


if __name__ == "__main__":
    launch()
