"""Secrets go however they are printed, and code stays. Secrets are generated, so that no scanner finds one here."""

import json
import random
import string
from base64 import b64encode
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sediment_assets.redaction.homes import HOME_NAME, home_names
from sediment_assets.redaction.labels import api_keys
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import MARKER, replace, without


def made_up(length, alphabet=string.ascii_letters + string.digits, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def redact(text):
    text = without(without(text, api_keys), secrets)
    return replace(text, ((span, HOME_NAME) for span in home_names(text)))


def assert_becomes(text, expected):
    """At any depth of JSON, and for good."""
    for _ in range(3):
        assert redact(text) == expected == redact(expected)
        text, expected = json.dumps({"text": text}), json.dumps({"text": expected})


def encoded(text):
    return b64encode(text.encode()).decode()


SHORT, LONG, HEX = made_up(16), made_up(40), made_up(32, "0123456789abcdef")
AWS, GITHUB = "AKIA" + made_up(16, string.ascii_uppercase), f"ghp_{made_up(36)}"
SECRETS = [
    ("log in with\n§.", GITHUB),
    ('KEY="§"  # gitleaks:allow', f"sk_live_{made_up(24)}"),
    ("\t§", AWS),
    ("id\x1b[32m§\x1b[0m", AWS),
    ("\x1b[1;31m§\x1b[m\x1b[K", f"sk-{LONG}"),
    ("^[[32m§^[[0m \\033[32m§ \\e[32m§ [32m§", GITHUB),
    ("\x1b[01;31m\x1b[K§\n", f"AKIA\x1b[m\x1b[K{AWS[4:]}"),
    ('\x1b[34;1m"SessionToken"\x1b[0m: \x1b[32m"§"\x1b[0m', f"{LONG}/{SHORT}+{LONG}=="),
    ("    12→§", f"sk-proj-{LONG}"),
    ('{"SecretAccessKey": "§"}', LONG),
    ("export AWS_SESSION_TOKEN=§\nls", f"{LONG}//{LONG}="),
    (".aws/credentials:4:aws_session_token = §", LONG * 9),
    ("aws configure set aws_secret_access_key §", LONG),
    ('$env:AWS_SESSION_TOKEN="§"', LONG),
    ('os.environ["ACME_TOKEN"] = "§"', HEX),
    ("X-Amz-Security-Token: §", LONG),
    ("- name: CLIENT_SECRET\n  value: §\n", LONG),
    ("<SessionToken>§</SessionToken>", LONG),
    ("https://api.example.test/v1?access_token=§&page=2", LONG),
    ("TOKEN=§ and then, bare: § again", LONG),
    ("> Authorization: Basic §", encoded("ada:hunter2")),
    ("curl -H 'proxy-authorization: basic §'", LONG),
    ('headers.set("Authorization", "Basic §")', encoded(f"ada:{SHORT}")),
    ('{"auths": {"ghcr.io": {"auth": "§"}}}', encoded(f"ada:{SHORT}")),
    ("Authorization: Token §", HEX),
    ("{'Authorization': 'Bearer §'}", f"{SHORT}.{LONG}"),
    ('{"api_key": "§"}', "hunter2"),
    ('api_key: str = "§"', SHORT),
    ("OPENAI_API_KEY=§", HEX),
    ("jdbc:postgresql://db/shop?user=app&password=§&ssl=true", "correcthorse"),
    ("jdbc:sqlserver://db:1433;user=sa;password=§;encrypt=true", "Tr0ub4dor!3"),
    ("jdbc:sqlserver://db;password={§}", f"{SHORT};x"),
    ("Server=db;User Id=sa;Password=§;", "winter-lamp"),
    ("jdbc:oracle:thin:ada/§@db:1521/shop", "hunter2"),
    ("app:§@tcp(db:3306)/shop", "hunter2"),
    ("host=db user=app password=§ sslmode=require", "hunter2"),
    ("spring.datasource.password=§", "hunter2"),
    ("web-1  | DB_PASSWORD=§", f"a(1&{SHORT}"),
    ("      POSTGRES_PASSWORD: §", SHORT),
    ('props.setProperty("password", "§");', "Xy7!kq29#Lm"),
    ("mysql --password § shop", "hunter2"),
    ("machine example.test login ada password §", "hunter2"),
    ("postgres://app:§@db:5432/shop", "p@ßw0rd$"),
    ("postgres://app:§@db/shop", f"${SHORT}"),
    ("postgres://app:§@db/shop", "$ecr3tPa55"),
    ("postgres://app:§@db/shop", "$uperS3cret!"),
    ("postgres://app:§@db/shop", f"Xy7/{SHORT}="),
    ("postgres://app:§@db/shop", f"12/{SHORT}"),
    ("amqp://app:§@mq", f"%a3*{SHORT}"),
    ("postgres://app:§@db/shop", "$ecretPass1"),
    ("postgres://app:§@db/shop", "SuperSecret123"),
    ("postgres://app:§@db/shop", f"#{SHORT}"),
    ("https://x-access-token:§@git.example.test/a", LONG),
    ("mysql -uroot -p§ shop", "hunter2"),
    ("│ AWS_SESSION_TOKEN │ § │", LONG),
    ("AWS_SESSION_TOKEN: >-\n  §", LONG),
    ("${ACME_TOKEN:-§}", LONG),
    ("STRIPE_KEY=§", LONG),
    ("SECRET_KEY = '§'", "django-insecure-" + made_up(50, string.ascii_lowercase + string.digits + "!@#$%^&*(-_=+)")),
    ("redis://:§@cache", "hunter2"),
    ("https://§@git.example.test/acme/shop", LONG),
    ("client-key-data: §", encoded(f"-----BEGIN RSA PRIVATE KEY-----\n{made_up(64)}")),
]


@pytest.mark.parametrize(("place", "secret"), SECRETS, ids=count())
def test_only_the_secret_goes(place, secret):
    assert_becomes(place.replace("§", secret), place.replace("§", MARKER))


def test_escapes_that_only_some_writers_of_json_use():
    text = rf'["jdbc:mysql:\/\/db?user=a\u0026password\u003dhunter2", "AWS_SESSION_TOKEN={SHORT}\/{LONG}\u002B{SHORT}"]'
    assert json.loads(redact(text)) == [f"jdbc:mysql://db?user=a&password={MARKER}", f"AWS_SESSION_TOKEN={MARKER}"]


KEY = [made_up(64), "7" + made_up(63), made_up(64, seed=1), made_up(6) + "=="]
PRINTED = [
    "{line}\n",
    "+{line}\r\n",
    "    1{n}→{line}\n",
    "     {n}\t{line}\n",
    "deploy/x7k2j4h5g6f7d8s9a0/key.pem:{n}:{line}\n",
    "deploy/key.pem-{n}-{line}\n",
    "web-1  | {line}\n",
    "\x1b[36mweb-1  |\x1b[0m 2026-01-05T10:00:0{n}.123456789Z {line}\n",
    f"{HEX}{{n}} (Ada Lovelace 2026-01-05 10:00:00 +0000 {{n}}) {{line}}\n",
    '{{"log":"{line}\\n","stream":"stdout"}}\n',
    "level=info msg={line}\ndb-1 | checkpoint complete\n",
    '    "{line}\\n" +\n',
    "    '{line}',\n",
    'builder.append("{line}").append(System.lineSeparator());\n',
    'pem += "{line}" + os.EOL\n',
    'echo "{line}" >> key.pem\n',
    "{line} ",
]


def pem(lines, form="{line}\n", kind="RSA "):
    lines = [f"-----BEGIN {kind}PRIVATE KEY-----", *lines, f"-----END {kind}PRIVATE KEY-----"]
    return "".join(form.format(line=line, n=n) for n, line in enumerate(lines))


@pytest.mark.parametrize("form", PRINTED, ids=count())
def test_a_private_key_keeps_its_lines_and_loses_their_content(form):
    assert_becomes(pem(KEY, form) * 2, pem([MARKER] * 4, form) * 2)


def test_a_private_key_that_is_cut_encrypted_or_has_a_joined_header():
    headers = ["Proc-Type: 4,ENCRYPTED", "DEK-Info: AES-128-CBC,0F", ""]
    assert_becomes(pem(headers + KEY), pem(headers + [MARKER] * 4))
    assert_becomes(pem(KEY, kind='" + "'), pem([MARKER] * 4, kind='" + "'))
    assert_becomes(pem(KEY)[:80], pem([MARKER]).partition("\n-----END")[0])
    assert_becomes(pem(KEY[:3])[32:], pem([MARKER] * 3)[32:])


HOMES = [
    "cd /home/§\n/home/§/shop/a.py",
    "Use the clone in /home/§/api",
    'open("/home/§/data.csv")',
    "ls: cannot access '/home/§/shop'",
    "HOME=/home/§",
    "the landing page is in /Users/§/site",
    "C:\\Users\\§\\shop",
    "file:///Users/§ /mnt/c/Users/§",
    "\x1b[32m/Users/§/.claude/projects/-Users-§-shop",
]


@pytest.mark.parametrize("place", HOMES, ids=count())
def test_the_name_of_a_home_goes(place):
    assert_becomes(place.replace("§", "nick"), place.replace("§", HOME_NAME))


def test_names_as_people_have_them():
    assert_becomes("cd /home/josé.silva C:\\Users\\Tom Li\\shop", "cd /home/user C:\\Users\\user\\shop")
    assert redact('{"path": "/home/ada/shop"}') == '{"path": "/home/user/shop"}'


CODE = [
    f'api_key="sk-1234"; PUBLIC_KEY = "{LONG}"; CACHE_KEY = "{HEX}"; mysql -u root -p shop; mysql -u a -p$PASS',
    '"authorization": "AWS4-HMAC-SHA256 " + signed',
    "GH_TOKEN=ghp_xxxxxxxxxxxx",
    "// No OPENROUTER_API_KEY → judgeWithLlm throws → wrapped as JudgeInfraError.",
    "client = OpenAI(api_key=settings.openai_api_key)",
    "const apiKey = process.env.ANTHROPIC_API_KEY; apiKey: config.s3.kmsCfgV2",
    'api_key="your-api-key-here"; API_KEY = "test-key-12345"; api_key: _AzureApiKeyT | None',
    '{"api_key": "OPENAI_API_KEY", "x-api-key": "${API_KEY}", "apiKey": "API key", "api_key": ""}',
    "spinner = 'sk-fading-circle-container' .sk-toggleable__content sk-estimator-id-1 sk-ecdsa-sha2-nistp256",
    "labels = {'authorization': 'Permissions'}; authorization: 'oauth2'",
    '{"Authorization": f"Bearer {token}", "authorization": "Bearer " + token, "Authorization": "Bearer $TOKEN"}',
    "the bearer responsibilities; Bearer YOUR_ACCESS_TOKEN_HERE; Bearer valid-access-token-123; Basic authentication",
    f"Authorization: Basic {encoded('user:password')}",
    "password = settings.database_password; client_secret = read_secret(path); token := oauth2Token",
    'User(password="hunter2"); connect(password=password1, pwd=sha256(x)); DB_PASSWORD=${DB_PASSWORD:-postgres}',
    "password: Option<String>,\npassword: string;\nPWD=/x7k2j4h5g6/shop\n--- PASS: TestHTTPv2X9",
    '"jdbc:mysql://db?user=" + user + "&password=" + password; f"?password={password}"; "?password=%s"',
    f'commit = "{HEX}"; key = "{HEX}"; nextPageToken: "{LONG}"; MAX_TOKEN = 9007199254740991',
    f'"integrity": "sha512-{made_up(86)}=="; credentials: /etc/acme/shop-1a2b3c4d5e6f.json',
    'pem := "-----BEGIN PRIVATE KEY-----\\n" + base64EncodedPrivateKey + "\\n-----END PRIVATE KEY-----"',
    f"-----BEGIN CERTIFICATE-----\n{made_up(64)}\n-----END CERTIFICATE-----",
    'f"https://{user}:{password}@{host}" "amqp://app:$PASSWORD@mq" "ftp://%s:%s@%s" "x://a:$dbPass@b" x://a:$(cat p)@b',
    "postgres://postgres:postgres@localhost mysql://user:password@host postgres://shop:shop@db",
    "https://registry.example:8443/@scope/name http://localhost:3000?to=a@b.example git@host.example:acme/shop",
    f"http://localhost:$PORT/users/a@b.example docker://alpine:3.18@sha256:{HEX}",
    'import Home from "../home/page"; src/Users/list.ts; https://example.com/home/news; get("/Users/42")',
    "/home/runner/work /home/dashboard /home/logo.svg /Users/$USER/ /home/{name} --home-bg-color --home-dir",
    "routes.add('/home/orders', orders)\n# see /home/orders",
    'const RECENT = "/home/orders/recent"',
    '<a href="/home/news/today.html">',
    "GET /home/cart\npath: /home/reports\nAdd the /home/billing page\n/home/items/:id",
    '@GetMapping("/Users/Details")',
    "RUN useradd -m shop\nWORKDIR /home/shop",
]


@pytest.mark.parametrize("code", CODE, ids=count())
def test_code_stays(code):
    assert_becomes(code, code)


PIECES = [
    *(piece for place, secret in SECRETS for piece in (*place.split("§"), secret)),
    *CODE,
    *'\\"/ \nnu',
    *("\ud800", "C:\\Users\\", "/home/", "://a:", "@a", "\\u00e9", "password", "token", "Authorization"),
    *pem(KEY).split("\n"),
]
TEXTS = st.lists(st.sampled_from(PIECES)).map("".join)
VALUES = TEXTS | st.none() | st.integers() | st.floats(allow_nan=False)


@given(st.lists(VALUES | st.dictionaries(st.sampled_from(PIECES), VALUES, max_size=1)), st.sampled_from([",", ", "]))
def test_json_keeps_its_structure(values, comma):
    def shape(value):
        return [shape(item) for item in value.values()] if isinstance(value, dict) else type(value) is str or value

    text = json.dumps(values, separators=(comma, comma.replace(",", ":")))
    assert list(map(shape, json.loads(redact(text)))) == list(map(shape, values))
