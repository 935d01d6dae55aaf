"""The hooks, in a scratch home."""

import json
import subprocess
import time
from datetime import UTC, datetime

import pytest

from sediment_assets.demo.transcript import Transcript
from sediment_assets.sync.home import state_folder
from sediment_assets.sync.launch import LOG
from sediment_assets.sync.ledger import opened
from tests.sync.laptops import delivered

OWN = {"hooks": [{"type": "command", "command": "say goodbye"}]}
SETTINGS = {"env": {"NAME": "Zoë"}, "hooks": {"SessionEnd": [OWN], "Stop": [OWN]}}
FILES = [".codex/hooks.json", ".gemini/settings.json", ".cursor/hooks.json", ".copilot/hooks/sediment.json"]
FILES += [".pi/agent/extensions/sediment.js", ".config/opencode/plugins/sediment.js"]


@pytest.fixture
def settings(laptop):
    (laptop.home / ".claude").mkdir()
    return laptop.home / ".claude/settings.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_other_hooks_and_settings_stay_and_it_can_be_undone(laptop, settings, sediment, encoding):
    (real := laptop.home / "dotfile.json").write_text(json.dumps(SETTINGS) + "\r\n", encoding)
    real.chmod(0o600)
    settings.symlink_to(real)
    for _ in range(2):
        assert sediment("sync", "install").code == 0
        own, ours = json.loads(real.read_bytes())["hooks"]["SessionEnd"]
        assert (own, "sediment" in ours["hooks"][0]["command"]) == (OWN, True)
    assert "Claude Code: it has the hook" in sediment("sync", "status").out
    assert sediment("sync", "uninstall").code == 0
    assert (json.loads(real.read_bytes()), settings.is_symlink(), real.stat().st_mode & 0o777) == (
        SETTINGS,
        True,
        0o600,
    )


def test_a_hook_that_the_user_put_beside_ours_stays(settings, sediment):
    sediment("sync", "install")
    (changed := json.loads(settings.read_bytes()))["hooks"]["SessionEnd"][0]["hooks"] += OWN["hooks"]
    settings.write_text(json.dumps(changed))
    sediment("sync", "uninstall")
    assert json.loads(settings.read_bytes()) == {"hooks": {"SessionEnd": [OWN]}}


@pytest.mark.parametrize("text", ['{"a": 1, // why\n}', '{"hooks": []}', "[]"])
def test_settings_that_cannot_be_read_are_left_alone_and_other_agents_get_the_hook(laptop, settings, sediment, text):
    settings.write_text(text)
    for name in FILES:
        (laptop.home / name).parent.mkdir(parents=True)
    for command, exists in (("install", True), ("uninstall", False)):
        ran = sediment("sync", command)
        assert (ran.code, str(settings) in ran.err, settings.read_text()) == (1, True, text)
        assert [(laptop.home / name).exists() for name in FILES] == [exists] * len(FILES)


def test_the_hook_returns_while_its_sync_waits_and_runs_nothing_of_the_repository(laptop, lake, settings, sediment):
    (session := Transcript("live", cwd=str(laptop.shop.path), now=datetime.now(UTC))).user("Go.")
    session.assistant("The last word.")
    said = json.dumps({"transcript_path": str(laptop.save(session))}).encode()
    laptop.shop.commit({"json.py": "raise SystemExit(3)", ".env": "SEDIMENT_READERS=absent"})
    sediment("sync", "install")
    command = json.loads(settings.read_bytes())["hooks"]["SessionEnd"][0]["hooks"][0]["command"]
    with opened():  # no sync can end meanwhile
        ran = subprocess.run(command, shell=True, input=said, cwd=laptop.shop.path, capture_output=True, timeout=120)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")
    deadline = time.monotonic() + 240
    while not (state_folder() / LOG).read_text().count("delivered to"):
        assert time.monotonic() < deadline, (state_folder() / LOG).read_text()
        time.sleep(0.2)
    assert "The last word." in delivered(lake.store)
