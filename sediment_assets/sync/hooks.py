"""Have agents start a sync when a session ends. Nothing else in their settings changes."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from sediment_assets.errors import InputError

LAUNCHER = "sediment_assets.sync.launch"
Json = dict[str, Any]


class Agent(NamedTuple):
    name: str
    home: Path
    file: str
    event: str
    entry: Callable[[str], Json]
    """Its hook for a command."""
    needs: Json = {}
    """What a new file must also hold."""
    advice: str = ""

    @property
    def settings(self) -> Path:
        return self.home.expanduser() / self.file


def _grouped(command: str) -> Json:
    return {"hooks": [{"type": "command", "command": command}]}


def agents() -> list[Agent]:
    """Those that have a home on this machine."""
    env, versioned = os.environ.get, {"version": 1}
    trust = "Codex runs it once you have trusted it, with /hooks"
    known = [
        Agent("Claude Code", Path(env("CLAUDE_CONFIG_DIR") or "~/.claude"), "settings.json", "SessionEnd", _grouped),
        Agent("Codex", Path(env("CODEX_HOME") or "~/.codex"), "hooks.json", "SessionEnd", _grouped, advice=trust),
        Agent("Gemini CLI", Path(env("GEMINI_CLI_HOME") or "~", ".gemini"), "settings.json", "SessionEnd", _grouped),
        Agent("Cursor", Path("~/.cursor"), "hooks.json", "sessionEnd", lambda command: {"command": command}, versioned),
        Agent(
            "Copilot CLI",
            Path(env("COPILOT_HOME") or "~/.copilot"),
            "hooks/sediment.json",
            "sessionEnd",
            lambda command: {"type": "command", "bash": command},
            versioned,
        ),
    ]
    return [agent for agent in known if agent.home.expanduser().is_dir()]


def _is_ours(entry: Any) -> bool:
    return isinstance(entry, dict) and any(f" -m {LAUNCHER}" in str(entry.get(key)) for key in ("command", "bash"))


def _others(entries: list[Any]) -> list[Any]:
    """A user may have put hooks of their own into our group."""
    kept = []
    for entry in entries:
        match entry:
            case {"hooks": list(inner)} if any(map(_is_ours, inner)):
                kept += [entry | {"hooks": rest}] if (rest := _others(inner)) else []
            case _ if not _is_ours(entry):
                kept.append(entry)
    return kept


def _read(agent: Agent) -> tuple[Json, list[Any]]:
    """The settings, and the hooks in them for a session's end."""
    content = agent.settings.read_bytes() if agent.settings.exists() else b""
    try:
        settings = json.loads(content if content.strip() else b"{}")
    except ValueError as error:
        raise InputError(f"{agent.settings} is left as it is, since it is not plain JSON: {error}") from None
    hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
    if not isinstance(hooks, dict) or not isinstance(entries := hooks.get(agent.event, []), list):
        raise InputError(f"{agent.settings} is left as it is, since its hooks are not in a form that is known")
    return settings, entries


def _write(file: Path, settings: Json) -> None:
    """Whole or not at all, through a link, and with the file's permissions."""
    (file := file.resolve()).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        text = json.dumps(settings, indent=2, ensure_ascii=False)
        (draft := Path(folder, file.name)).write_text(f"{text}\n", "utf-8", "backslashreplace")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)


def is_installed(agent: Agent) -> bool:
    entries = _read(agent)[1]
    return _others(entries) != entries


def install(agent: Agent) -> None:
    """Ours comes last and stays in its place, since Codex knows by their places which hooks are trusted."""
    settings, entries = _read(agent)
    if (ours := agent.entry(shlex.join([sys.executable, "-P", "-m", LAUNCHER]))) not in entries:
        hooks = settings.get("hooks", {}) | {agent.event: [*_others(entries), ours]}
        _write(agent.settings, (settings or agent.needs) | {"hooks": hooks})


def uninstall(agent: Agent) -> bool:
    """Whether it was installed. What is left empty goes too."""
    settings, entries = _read(agent)
    if (others := _others(entries)) == entries:
        return False
    settings["hooks"][agent.event] = others
    for holder, key in ((settings["hooks"], agent.event), (settings, "hooks")):
        if not holder[key]:
            del holder[key]
    if settings == agent.needs and not agent.settings.is_symlink():
        agent.settings.unlink()
    else:
        _write(agent.settings, settings)
    return True
