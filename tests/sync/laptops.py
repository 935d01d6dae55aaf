"""A person's machine: a home, clones, and the sessions that agents held there."""

import gzip
import random
import string
from datetime import UTC, datetime

from platformdirs import user_cache_path

from sediment_assets.demo.repository import Repository
from sediment_assets.demo.transcript import Transcript

ORIGIN = "https://example.test/acme/shop.git"
START = datetime(2026, 1, 5, 9, tzinfo=UTC)
TOKEN = "ghp_" + "".join(random.Random(0).choices(string.ascii_letters + string.digits, k=36))
CACHE = user_cache_path()
"""Kingfisher's compiled rules are shared, since they take seconds."""
UNSET = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "XDG_CONFIG_HOME", "XDG_STATE_HOME", "XDG_DATA_HOME", "COPILOT_HOME")
UNSET += ("GEMINI_CLI_HOME", "PI_CODING_AGENT_DIR", "PI_CODING_AGENT_SESSION_DIR")


def code(name):
    return "".join(f"{name}_{number} = compute_{name}({number + 2})\n" for number in range(4))


class Laptop:
    def __init__(self, home):
        self.home, self.env = home, {"HOME": str(home), "XDG_CACHE_HOME": str(CACHE)}
        self.shop = self.repository("shop", ORIGIN)

    def repository(self, name, origin=None):
        (repository := Repository(self.home / "src" / name, lambda: START)).commit({"README.md": f"# {name}\n"})
        if origin:
            repository.git("remote", "add", "origin", origin)
        return repository

    def session(self, name, folder=None):
        """One that has written a file."""
        (session := Transcript(name, cwd=str(folder or self.shop.path), now=START)).user(f"Write {name}.")
        session.edit(f"{name}.py", "", code(name))
        session.assistant("Done.")
        return session

    def save(self, session, name=None):
        if isinstance(session, Transcript):
            file = self.home / ".claude/projects/slug" / f"{name or session.session_id}.jsonl"
        else:
            file = self.home / ".codex/sessions" / f"rollout-{session.id}.jsonl"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(session.encode())
        return file


def delivered(store):
    """The text of all that is in the inbox."""
    return b"".join(gzip.decompress(store.objects.get(key)) for key in store.objects.keys("inbox")).decode()
