"""A client's noise, told apart from what people and tools said."""

import pytest

from sediment_assets.sources.vocabulary import own_words, result_without_noise, without_noise


def tagged(tag, body):
    return f"<{tag}>{body}</{tag}>"


def command(name, arguments):
    parts = tagged("command-message", name), tagged("command-name", f"/{name}"), tagged("command-args", arguments)
    return "\n".join(parts)


NAG = tagged("system-reminder", "\nThe todo list is empty.\n")
RULES = "\n# claudeMd\nContents of CLAUDE.md:\nUse tabs.\n"
SAME = object()
PROMPTS = {
    "plain words": ("  Fix it.\n", SAME, "Fix it."),
    "a reminder before": (f"{NAG}\nFix it.", "Fix it.", "Fix it."),
    "reminders after": (f"Fix it.\n\n{NAG}\n{NAG}\n", "Fix it.", "Fix it."),
    "project instructions": (
        f"{NAG}\n{tagged('system-reminder', RULES)}\nFix it.",
        f"{tagged('client-note', RULES)}\nFix it.",
        "Fix it.",
    ),
    "a hook's output": (tagged("system-reminder", "SessionStart:startup hook success: ok"), "", ""),
    "a hook's refusal": ("Stop hook feedback:\nThe tests fail.", SAME, ""),
    "words during a turn": (
        tagged("system-reminder", "\nThe user sent the following message:\nUse Go.\n\nPlease address this message.\n"),
        "Use Go.",
        "Use Go.",
    ),
    "a command with arguments": (command("review", "the <b> parser"), "/review the <b> parser", "the <b> parser"),
    "a command without": (command("review", ""), "", ""),
    "a setting": (command("model", "opus"), "", ""),
    "a command's output": (tagged("local-command-stdout", "\x1b[1mSet\x1b[0m"), "", ""),
    "a shell command": (tagged("bash-input", "ls"), tagged("client-note", "The user ran: ls"), ""),
    "its output": (tagged("bash-stdout", "a.py") + tagged("bash-stderr", ""), tagged("client-note", "a.py"), ""),
    "a task's end": (
        tagged("task-notification", "done") + "\nRead the output file x",
        tagged("client-note", "done"),
        "",
    ),
    "an interrupt": ("[Request interrupted by user for tool use]", "", ""),
    "Codex's interrupt": (tagged("turn_aborted", "\nThe user interrupted.\n"), "", ""),
    "Codex's instructions": ("# AGENTS.md instructions for /a\n\nUse tabs.", SAME, ""),
    "an app's instructions": (f"\n{tagged('system_instruction', 'Be brief.')}\n\nFix it.", SAME, "Fix it."),
    "a probe": ("Warmup", SAME, ""),
    **{
        text: (text, SAME, text)
        for text in (
            "Warmup the cache",
            "<system-reminder> tags leak",
            "<turn_aborted>x</turn_aborted> shows in the log",
            f"Why is\n{NAG}\nin the log?",
            "Parse this:\n<command-name>/x</command-name>",
        )
    },
}


@pytest.mark.parametrize(("text", "shown", "words"), PROMPTS.values(), ids=PROMPTS)
def test_prompts(text, shown, words):
    shown = text if shown is SAME else shown
    assert (without_noise(text), own_words(text)) == (shown, words)
    assert without_noise(shown) == shown
    assert own_words(shown).endswith(words)
    assert bool(own_words(shown)) == bool(words)


RESULTS = {
    "a reminder after a file": (f"  1→x = 1\n\n{NAG}\n", "  1→x = 1"),
    "colour": ("\x1b[32mok\x1b[0m\x1b[2K \x1b]8;;file:///a\x07a\x1b]8;;\x07\n", "ok a\n"),
    "a warning": (tagged("system-reminder", "Warning: it is empty."), tagged("client-note", "Warning: it is empty.")),
    "a file with the tag": ("  1→<system-reminder>\n  2→x\n  3→</system-reminder>", SAME),
    "a file that opens one": (f"a\n<system-reminder>\nb\n\n{NAG}", "a\n<system-reminder>\nb"),
    "code for colour": (r'RED = "\x1b[31m\u001b[0m"', SAME),
    "a hook's refusal": ("PreToolUse:Write hook error: no front matter\n", SAME),
    "a command's tags": (tagged("command-name", "/x"), SAME),
}


@pytest.mark.parametrize(("text", "shown"), RESULTS.values(), ids=RESULTS)
def test_results(text, shown):
    assert result_without_noise(text) == (text if shown is SAME else shown)
