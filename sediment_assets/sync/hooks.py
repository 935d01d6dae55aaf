"""Have agents start a sync when a session ends. Nothing else in their settings changes."""

import json
import os
import shlex
import shutil
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from sediment_assets.errors import InputError

LAUNCHER = "sediment_assets.sync.launch"
Json = dict[str, Any]
_SCRIPT = """\
// Written by `sediment sync install`, and removed by `sediment sync uninstall`.
import { spawn } from "node:child_process";
const [program, ...words] = COMMAND;
const sync = () => void spawn(program, words, { detached: true, stdio: "ignore" }).on("error", () => {}).unref();
"""
_PI = 'export default (pi) => void pi.on("session_shutdown", sync);'
_OPENCODE = (
    'export const Sediment = async () => ({ event: async ({ event }) => event.type === "session.idle" && sync() });'
)


def _launcher() -> list[str]:
    return [sys.executable, "-P", "-m", LAUNCHER]


def _write(file: Path, text: str) -> None:
    """Whole or not at all, through a link, and with the file's permissions."""
    (file := file.resolve()).parent.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=file.parent) as folder:
        (draft := Path(folder, file.name)).write_text(text, "utf-8", "backslashreplace")
        if file.exists():
            shutil.copymode(file, draft)
        draft.replace(file)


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


@dataclass(frozen=True)
class Hook:
    """An entry in an agent's JSON settings."""

    file: Path
    event: str
    entry: Callable[[str], Json]
    """For a command."""
    needs: Json = field(default_factory=dict)
    """What a new file must also hold."""

    def _read(self) -> tuple[Json, list[Any]]:
        """The settings, and the hooks in them for a session's end."""
        content = self.file.read_bytes() if self.file.exists() else b""
        try:
            settings = json.loads(content if content.strip() else b"{}")
        except ValueError as error:
            raise InputError(f"{self.file} is left as it is, since it is not plain JSON: {error}") from None
        hooks = settings.get("hooks", {}) if isinstance(settings, dict) else None
        if not isinstance(hooks, dict) or not isinstance(entries := hooks.get(self.event, []), list):
            raise InputError(f"{self.file} is left as it is, since its hooks are not in a form that is known")
        return settings, entries

    def _save(self, settings: Json) -> None:
        _write(self.file, json.dumps(settings, indent=2, ensure_ascii=False) + "\n")

    def is_installed(self) -> bool:
        return _others(entries := self._read()[1]) != entries

    def install(self) -> None:
        """Ours comes last and stays in its place, since Codex knows by their places which hooks are trusted."""
        settings, entries = self._read()
        if (ours := self.entry(shlex.join(_launcher()))) not in entries:
            hooks = settings.get("hooks", {}) | {self.event: [*_others(entries), ours]}
            self._save((settings or self.needs) | {"hooks": hooks})

    def uninstall(self) -> None:
        """What is left empty goes too."""
        settings, entries = self._read()
        settings["hooks"][self.event] = _others(entries)
        for holder, key in ((settings["hooks"], self.event), (settings, "hooks")):
            if not holder[key]:
                del holder[key]
        if settings == self.needs and not self.file.is_symlink():
            self.file.unlink()
        else:
            self._save(settings)


@dataclass(frozen=True)
class Plugin:
    """A file of JavaScript that an agent loads."""

    file: Path
    export: str
    """It calls `sync` at the right time."""

    def is_installed(self) -> bool:
        return self.file.exists() and LAUNCHER.encode() in self.file.read_bytes()

    def install(self) -> None:
        if self.file.exists() and not self.is_installed():
            raise InputError(f"{self.file} is left as it is, since `sediment sync install` did not write it")
        _write(self.file, f"{_SCRIPT.replace('COMMAND', json.dumps(_launcher()))}{self.export}\n")

    def uninstall(self) -> None:
        self.file.unlink()


def _grouped(command: str) -> Json:
    return {"hooks": [{"type": "command", "command": command}]}


def _home(variable: str, usual: str, inside: str = "") -> Path:
    return Path(os.environ.get(variable) or usual, inside).expanduser()


def hooks() -> dict[str, Hook | Plugin]:
    """Those of the agents that have a folder on this machine, by name."""
    claude, codex = _home("CLAUDE_CONFIG_DIR", "~/.claude"), _home("CODEX_HOME", "~/.codex")
    gemini, copilot = _home("GEMINI_CLI_HOME", "~", ".gemini"), _home("COPILOT_HOME", "~/.copilot")
    pi, opencode = _home("PI_CODING_AGENT_DIR", "~/.pi/agent"), _home("XDG_CONFIG_HOME", "~/.config", "opencode")
    cursor, versioned = Path.home() / ".cursor", {"version": 1}
    known: dict[str, tuple[Path, Hook | Plugin]] = {
        "Claude Code": (claude, Hook(claude / "settings.json", "SessionEnd", _grouped)),
        "Codex": (codex, Hook(codex / "hooks.json", "SessionEnd", _grouped)),
        "Gemini CLI": (gemini, Hook(gemini / "settings.json", "SessionEnd", _grouped)),
        "Cursor": (cursor, Hook(cursor / "hooks.json", "sessionEnd", lambda run: {"command": run}, versioned)),
        "Copilot CLI": (
            copilot,
            Hook(
                copilot / "hooks/sediment.json", "sessionEnd", lambda run: {"type": "command", "bash": run}, versioned
            ),
        ),
        "Pi": (pi, Plugin(pi / "extensions/sediment.js", _PI)),
        "OpenCode": (opencode, Plugin(opencode / "plugins/sediment.js", _OPENCODE)),
    }
    return {name: hook for name, (home, hook) in known.items() if home.is_dir()}
