import pytest

from sediment_assets.ingest.redaction import MARKER, redact_echoes, redact_json, redact_text


def spelled(text):
    return text.replace("<T>", "abcdefghijklmnop").replace("<M>", MARKER)


CHANGED = {
    "bearer <T>==;": "bearer <M>;",
    "authorization = Bearer <T>": "authorization = Bearer <M>",
    '{"Authorization": "Bearer <T>"}': '{"Authorization": "<M>"}',
    '{"X-Api-Key": "ab"}': '{"X-Api-Key": "<M>"}',
    "{'api_key': 'a\\'b', 'c': 'd'}": "{'api_key': '<M>', 'c': 'd'}",
    '"apikey": "cut off': '"apikey": "<M>',
    "MY_API_KEY='12345678'": "MY_API_KEY='<M>'",
    "api_key = settings.openai_api_key": "api_key = <M>",
    "x-api key: <T>": "x-api key: <M>",
    "see sk-<T>.": "see <M>.",
}
UNCHANGED = [
    "Bearer abcdefghijklmno",
    "Authorization: Basic <T>",
    "api_key='1234567'",
    "myapikey=<T>",
    "_api_key=<T>",
    "task-<T>",
    "SK-<T>",
    'password="<T>"',
    '"api_key": ""',
]


@pytest.mark.parametrize(("text", "expected"), [*CHANGED.items(), *((text, text) for text in UNCHANGED)])
def test_text(text, expected):
    assert redact_text(spelled(text)) == spelled(expected)


def test_strings_under_credential_keys_are_removed_and_collected():
    value = {"Authorization": spelled("Bearer <T>"), "n": [{"api_key": "k"}], "apikey": ["kept"], "my_api_key": ""}
    redacted = {
        "Authorization": f"Bearer {MARKER}",
        "n": [{"api_key": MARKER}],
        "apikey": ["kept"],
        "my_api_key": MARKER,
    }
    assert redact_json(value) == (redacted, {spelled("<T>"), "k"})


def test_an_echo_is_removed_only_where_it_fills_whole_lines():
    assert redact_echoes(["k\nk k\nk\r\nk"], frozenset("k")) == [f"{MARKER}\nk k\nk\r\n{MARKER}"]
