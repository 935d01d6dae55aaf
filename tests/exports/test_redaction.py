"""What leaves the lakehouse under the policy key `redaction`."""

import json
import random
import string
from itertools import count

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.contracts.policy import RedactionPolicy
from sediment_assets.demo.organisation import said, wrote
from sediment_assets.exports.redacting import Redactor
from sediment_assets.ingest.redaction import MARKER
from sediment_assets.pipeline.bundles import open_bundle, write_bundle
from sediment_assets.pipeline.publish import generation_table
from sediment_assets.pipeline.steps import TRAINING

redact = Redactor(None, RedactionPolicy())


def made_up(length, alphabet=string.ascii_letters + string.digits):
    """Secrets are generated, so that no scanner finds one in this file."""
    return "".join(random.Random(length).choices(alphabet, k=length))


def pem(lines, sign=""):
    return "".join(
        f"{sign}{line}\n" for line in ["-----BEGIN RSA PRIVATE KEY-----", *lines, "-----END RSA PRIVATE KEY-----"]
    )


TOKEN, KEY = f"ghp_{made_up(36)}", [made_up(64), "7" + made_up(63), made_up(6) + "=="]
HEADERS = ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""]
CHANGED = {
    f"log in with\n{TOKEN}.": f"log in with\n{MARKER}.",
    f'KEY="sk_live_{made_up(24)}"  # gitleaks:allow': f'KEY="{MARKER}"  # gitleaks:allow',
    f"\t{'AKIA' + made_up(16, string.ascii_uppercase)}": f"\t{MARKER}",
    f'{{"SecretAccessKey": "{made_up(40)}"}}': f'{{"SecretAccessKey": "{MARKER}"}}',
    pem(KEY): pem([MARKER] * 3),
    pem(KEY, "+"): pem([MARKER] * 3, "+"),
    pem(KEY, "    12→"): pem([MARKER] * 3, "    12→"),
    pem(HEADERS + KEY): pem(HEADERS + [MARKER] * 3),
    pem(KEY)[:96]: pem([MARKER]).partition("\n-----END")[0],
    "postgres://app:p@ßw0rd$@db:5432/shop": f"postgres://app:{MARKER}@db:5432/shop",
    "redis://:hunter2@cache": f"redis://:{MARKER}@cache",
    "cd /home/josé.silva\n/Users/ada/shop/a.py": "cd /home/user\n/Users/user/shop/a.py",
    "C:\\Users\\Tom Li\\shop": "C:\\Users\\user\\shop",
    "file:///Users/ada /mnt/c/Users/ada": "file:///Users/user /mnt/c/Users/user",
    "\x1b[32m/Users/ada/.claude/projects/-Users-ada-shop": "\x1b[32m/Users/user/.claude/projects/-Users-user-shop",
}
KEPT = [
    f'token = "{made_up(40, "0123456789abcdef")}"  # a commit',
    f'"integrity": "sha512-{made_up(86)}=="',
    "password = settings.database_password; client_secret = read_secret(path)",
    'pem := "-----BEGIN PRIVATE KEY-----\\n" + encodedKey + "\\n-----END PRIVATE KEY-----"',
    'f"https://{user}:{password}@{host}" "amqp://app:$PASSWORD@mq" "ftp://%s:%s@%s"',
    "https://registry.example:8443/@scope/name http://localhost:3000?to=a@b.example git@host.example:acme/shop",
    'import Home from "../home/page"; src/Users/list.ts; https://example.com/home/news; get("/Users/42")',
    "/home/runner/work /home/dashboard /home/logo.svg /Users/$USER/ /home/{name}",
]


@pytest.mark.parametrize(("text", "expected"), [*CHANGED.items(), *zip(KEPT, KEPT, strict=True)], ids=count())
def test_only_the_secret_goes_however_deep_in_json(text, expected):
    for _ in range(3):
        assert redact(text) == expected == redact(expected)
        text, expected = json.dumps({"text": text}), json.dumps({"text": expected})


PIECES = [
    *CHANGED,
    *KEPT,
    *'\\"/ \nnu',
    "\ud800",
    "C:\\Users\\",
    "/home/",
    "://a:",
    "@a",
    "\\u00e9",
    *pem(KEY).split("\n"),
]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)


@given(st.lists(TEXTS | st.none() | st.integers() | st.floats(allow_nan=False)))
def test_json_keeps_its_structure(values):
    redacted = json.loads(redact(json.dumps(values)))
    assert [type(value) is str or value for value in redacted] == [type(value) is str or value for value in values]


def test_home_names_can_be_kept():
    text = f"{TOKEN} /home/ada"
    assert Redactor(None, RedactionPolicy(home_names=False))(text) == f"{MARKER} /home/ada"


def test_no_table_or_bundle_holds_them_and_attribution_still_sees_them(org, lake, tmp_path):
    api, code = org.repository("api"), "".join(f"price_{n} = fetch({n}, '{TOKEN}')\n" for n in range(9))
    for name, result, accepted in (("a", "failed", False), ("b", "passed", True)):
        text, prompt = code.replace("price", name), [said("user", f"Use {TOKEN} in /Users/lovelace/api")]
        call = org.call(
            name, prompt, wrote(name, f"/Users/lovelace/api/{name}.py", text), raw={"cwd": "/Users/lovelace"}
        )
        org.decide(call, accepted, raw={"note": TOKEN})
        api.commit({f"{name}.py": text})
        api.push(name)
        api.ci(result, reason=f"{TOKEN} expired")
    assert TOKEN in json.dumps(lake.shown("sft_curated", lake.build("sediment-0.6.1")))
    build = lake.publish("thorough")
    assert build.rows("edit_survivals")["surviving_share"].to_list() == [1]
    write_bundle(build, str(tmp_path / "bundle"))
    written = {file.name: file.read_text() for file in (tmp_path / "bundle").iterdir()}
    for name in TRAINING:
        table = pl.read_delta(generation_table(lake.store, build.snapshot.generation, name).uri)
        written[name] = f"{table.to_dicts()} {lake.shown(name, build)}"
    assert not [name for name, text in written.items() if TOKEN in text or "lovelace" in text]
    marked = {name for name, text in written.items() if MARKER in text}
    assert marked >= {"sft_curated", "diff_sft_curated", "rlvr_tasks", "rlvr_rollouts", "sft_shipped", "rollouts.jsonl"}
    opened = open_bundle(lake.store, tmp_path / "bundle")
    for name in ("sft_curated", "diff_sft_curated", "rlvr_tasks", "rlvr_rollouts"):
        assert lake.shown(name, opened) == lake.shown(name, build)
