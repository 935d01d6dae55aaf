"""The real Gemini CLI, OpenCode, Copilot CLI and Pi, driven over standard input and output as an editor does it."""

import json
import subprocess
import time
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from threading import Timer

PATIENCE = 180


def _write(path, settings):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(settings))


def gemini(home, url):
    settings = {
        "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
        "privacy": {"usageStatisticsEnabled": False},
        "telemetry": {"enabled": False},
        "security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": False}},
        "tools": {"useRipgrep": False},
    }
    _write(home / ".gemini/settings.json", settings)
    (policies := home / ".gemini/policies").mkdir(exist_ok=True)
    (policies / "agents.toml").write_text('[[rule]]\ntoolName = "generalist"\ndecision = "allow"\npriority = 100\n')
    env = {"GEMINI_API_KEY": "dummy", "GOOGLE_GEMINI_BASE_URL": url, "GEMINI_CLI_NO_RELAUNCH": "true"}
    return ["--acp", "--model", "gemini-2.5-pro"], env


def opencode(home, url):
    provider = {
        "npm": "@ai-sdk/openai-compatible",
        "options": {"baseURL": f"{url}/v1", "apiKey": "dummy"},
        "models": {"stand-in": {}},
    }
    settings = {"provider": {"local": provider}, "enabled_providers": ["local"], "model": "local/stand-in"}
    quiet = {"autoupdate": False, "share": "disabled", "lsp": False, "formatter": False}
    _write(home / ".config/opencode/opencode.json", settings | quiet | {"permission": {"edit": "ask"}})
    off = ("AUTOUPDATE", "MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "SHARE")
    return ["acp", "--pure"], {f"OPENCODE_DISABLE_{name}": "1" for name in off} | {"npm_config_offline": "true"}


def copilot(home, url):
    env = {"COPILOT_OFFLINE": "true", "COPILOT_AUTO_UPDATE": "false", "COPILOT_PROVIDER_BASE_URL": f"{url}/v1"}
    return ["--acp"], env | {"COPILOT_MODEL": "stand-in"}


def pi(home, url):
    provider = {"baseUrl": f"{url}/v1", "api": "openai-completions", "apiKey": "dummy", "models": [{"id": "stand-in"}]}
    _write(home / ".pi/agent/models.json", {"providers": {"local": provider}})
    _write(home / ".pi/agent/settings.json", {"compaction": {"keepRecentTokens": 1}})
    return ["--mode", "rpc", "--model", "local/stand-in"], {"PI_OFFLINE": "1", "PI_TELEMETRY": "0"}


class Client:
    def __init__(self, process, model):
        self.process, self.model, self.ids, self.answers = process, model, count(), []

    def send(self, **message):
        print(json.dumps(message), file=self.process.stdin, flush=True)

    def messages(self):
        yield from (json.loads(line) for line in self.process.stdout if line.startswith("{"))
        raise AssertionError("the client ended, or took too long")

    def turn(self, words, *script, answers=()):
        self.model.script, self.answers = list(script), list(answers)
        self.prompt(words)
        assert (self.model.script, self.answers) == ([], [])


class Acp(Client):
    """Speaks the Agent Client Protocol. A person's `answers` are for edits; they allow whatever else is asked."""

    def ask(self, method, **params):
        self.send(jsonrpc="2.0", id=(number := next(self.ids)), method=method, params=params)
        for message in self.messages():
            if message.get("method") == "session/request_permission":
                asked = message["params"]
                kind = self.answers.pop(0) if asked["toolCall"].get("kind") == "edit" else "allow_once"
                time.sleep(0.5 * (kind == "reject_once"))  # as a person needs to
                option = next(each["optionId"] for each in asked["options"] if each["kind"] == kind)
                outcome = {"outcome": "selected", "optionId": option}
                self.send(jsonrpc="2.0", id=message["id"], result={"outcome": outcome})
            elif message.get("id") == number and "method" not in message:
                assert "result" in message, message
                break
        return message["result"]

    def open(self, folder):
        self.ask("initialize", protocolVersion=1, clientCapabilities={})
        self.session = self.ask("session/new", cwd=str(folder), mcpServers=[])["sessionId"]

    def prompt(self, words):
        self.ask("session/prompt", sessionId=self.session, prompt=[{"type": "text", "text": words}])


class Rpc(Client):
    """Speaks Pi's own protocol."""

    def ask(self, command, until="response", **fields):
        self.send(type=command, **fields)
        reply = next(each for each in self.messages() if each["type"] == until or each.get("success") is False)
        assert reply.get("success", True), reply
        return reply.get("data")

    def open(self, folder):
        self.session = self.ask("get_state")["sessionId"]

    def prompt(self, words):
        self.ask("prompt", "agent_settled", message=words)


@contextmanager
def running(command, set_up, folder, environment, model):
    arguments, env = set_up(Path(environment["HOME"]), model.url)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([command, *arguments], cwd=folder, env=environment | env, **pipes) as process:
        (deadline := Timer(PATIENCE, process.kill)).start()
        try:
            client = (Rpc if set_up is pi else Acp)(process, model)
            client.open(folder)
            yield client
        finally:
            process.stdin.close()
            process.stdout.read()
            deadline.cancel()
