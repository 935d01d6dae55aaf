import json
import re

import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.facts.records import Line, Unreadable
from sediment_assets.facts.redaction import Redaction
from sediment_assets.facts.rejects import reject_row
from sediment_assets.ingest.files import ingest
from sediment_assets.redaction.spans import MARKER
from tests.sources.examples import answer, payload

BASIC = Redaction(basic=True)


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
    assert BASIC.text(spelled(text)) == spelled(expected)


def test_strings_under_credential_keys_are_removed_and_collected():
    value = {"Authorization": spelled("Bearer <T>"), "n": [{"api_key": "k"}], "apikey": ["kept"], "my_api_key": ""}
    redacted = {
        "Authorization": f"Bearer {MARKER}",
        "n": [{"api_key": MARKER}],
        "apikey": ["kept"],
        "my_api_key": MARKER,
    }
    assert BASIC.json(value) == (redacted, {spelled("<T>"), "k"})


def test_an_echo_is_removed_only_where_it_fills_whole_lines():
    assert Redaction(echoes=frozenset("k")).text("k\nk k\nk\r\nk") == f"{MARKER}\nk k\nk\r\n{MARKER}"


def test_only_a_canonical_file_has_its_code_rewritten(org, lake, tmp_path):
    code, key = "OpenAI(api_key=settings.openai_api_key)", spelled("sk-<T>")
    org.call("s", [], said("assistant", f"{code} {key}"))
    lake.ingest()
    (log := tmp_path / "gateway.jsonl").write_text(json.dumps(payload(response=answer(f"{code} {key}"))))
    ingest(lake.store, [str(log)])
    stored = {call["output_messages"][0]["parts"][0]["content"] for call in lake.shown("inference_calls")}
    assert stored == {f"{code} {MARKER}", f"OpenAI(api_key={MARKER}) {MARKER}"}


def test_in_other_formats_a_member_goes_only_if_it_holds_a_credential():
    kept = {"authorization": "Permissions", "apiKey": "API key", "api_key": "", "x_api_key": "${KEY}"}
    given = {"Authorization": spelled("Bearer <T>"), "api_key": "winter-lamp"}
    redacted = {"Authorization": f"Bearer {MARKER}", "api_key": MARKER}
    assert Redaction().json([kept, given]) == ([kept, redacted], {spelled("<T>"), "winter-lamp"})


PRIVATE = {
    "postgres://app:§@db/shop": "secret",
    "https://§@git.example.test/a": "ada:winter-lamp",
    "log\nAWS_SESSION_TOKEN=§": "Xk29dj3Kq8LmZz77+a/b",
    '{"user_api_key_hash": "§"}': "9f8e7d6c5b4a",
    "from\n§, of 2": "josé.silva+ci@mail.example.test",
    "peer=§:443": "203.0.113.7",
    "peer [§]:443": "2001:db8::7",
    "peer:§": "2001:db8:0:1:2:3:4:5",
}


@pytest.mark.parametrize(("place", "private"), PRIVATE.items())
@pytest.mark.parametrize("end", [None, -2])
def test_a_reject_holds_no_password_or_address_whether_or_not_it_parses(place, private, end):
    kept = "2026-01-05T10:00:00Z 10:00:00 v2.1.121 git@git.example.test:a/b std::vec a[1::2]"
    text, expected = (f"{kept} {place.replace('§', value)}" for value in (private, "[]"))
    row = reject_row("f", Unreadable("invalid_json", text, Line(1, json.dumps({"text": text})[:end].encode())))
    record = json.loads(row["record"] + '"}' * bool(end))["text"]
    assert [re.sub(r"REDACTED_\w+", "", each) for each in (record, row["detail"])] == [expected] * 2
