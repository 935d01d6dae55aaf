"""When a real client's session ends, its hook delivers the session."""

import os
import subprocess
import time
from pathlib import Path

import pytest

from tests.clients import agents, claude_code, codex
from tests.clients.stand_in import stand_in
from tests.sync.laptops import CACHE, UNSET, delivered

WORDS = "The very last word."


@pytest.fixture
def environment(clean_environment, monkeypatch, shop, lake, sediment):
    env = clean_environment | {"XDG_CACHE_HOME": str(CACHE), "PYTHONPATH": os.environ.get("PYTHONPATH", "")}
    for name in UNSET:
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", env["HOME"])
    assert sediment("sync", "add", shop.path, "--as", "ada").code == 0
    return env


def arrives(lake):
    deadline = time.monotonic() + 90
    while WORDS not in delivered(lake.store) and time.monotonic() < deadline:
        time.sleep(0.5)
    return WORDS in delivered(lake.store)


def install(sediment, home):
    home.mkdir(parents=True, exist_ok=True)
    assert sediment("sync", "install").code == 0


def test_claude_code(client, shop, environment, lake, sediment):
    install(sediment, Path.home() / ".claude")
    with claude_code.StandIn() as model:
        model.script = {"Speak.": [[claude_code.text(WORDS)]]}
        claude_code.Person(client("claude"), shop.path, environment, model).talk("Speak.")
        model.shutdown()
    assert arrives(lake)


def test_codex(client, shop, environment, lake, sediment):
    install(sediment, home := Path.home() / ".codex")
    with codex.stand_in() as model, codex.running(client("codex"), home, environment, model) as agent:
        [hook] = agent.ask("hooks/list", cwds=[str(shop.path)])["data"][0]["hooks"]
        trust = {"keyPath": "hooks.state", "value": {hook["key"]: {"trusted_hash": hook["currentHash"]}}}
        agent.ask("config/batchWrite", edits=[trust | {"mergeStrategy": "upsert"}], reloadUserConfig=True)  # as /hooks
        agent.open(cwd=str(shop.path))
        agent.turn("Speak.", [codex.say(WORDS)])
    assert arrives(lake)


@pytest.mark.parametrize(
    ("name", "home", "arguments"),
    [
        ("gemini", ".gemini", ["--model", "gemini-2.5-pro", "--prompt"]),
        ("copilot", ".copilot", ["--prompt"]),
        ("pi", ".pi/agent", ["--model", "local/stand-in", "--print"]),
        ("opencode", ".config/opencode", ["run"]),
    ],
)
def test_another_agent(name, home, arguments, client, shop, environment, lake, sediment):
    with stand_in() as model:
        model.script, (_, env) = [WORDS], getattr(agents, name)(Path.home(), model.url)
        install(sediment, Path.home() / home)
        options = {"cwd": shop.path, "env": environment | env, "stdin": subprocess.DEVNULL, "timeout": agents.PATIENCE}
        subprocess.run([client(name), *arguments, "Speak."], check=True, **options)
    assert arrives(lake)
