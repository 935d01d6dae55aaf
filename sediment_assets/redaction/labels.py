"""Secrets that are known by the name or scheme before them."""

import re
from base64 import b64decode
from collections.abc import Iterator
from contextlib import suppress

from sediment_assets.redaction.spans import SIGN, Span
from sediment_assets.redaction.values import is_chosen, is_example, is_generated, is_key, is_stand_in

NESTED = 128
"""A value up to this length is searched for further labels. The limit keeps the search linear."""

_TOKEN = r"[\w.~+/-]"
_SCHEME = r"(?:bearer|basic|token|digest|negotiate|ntlm|api-?key|key|bot|oauth|ssws)[ \t]++"
_ASSIGNED = (
    r"""["'`]?+\]?+[ \t]{0,40}+(?:(?::[ ]?[\w&'\[\]| ]{1,20}?[ ])?={1,3}>?|:(?:[=-]|\*\*|[ ][>|]-?\s+)?)"""
    r"""(?:\s{0,80}+(?=["'])|[ \t]*+)"""
    r"""|["']?,?\s{1,80}+["']?value["']?[ ]?[:=][ ]?"""  # a list of names and values
    r"""|["'],[ ]?(?=["'][^"'\s]{1,4096}+["']\))|>(?=[^<\s]{1,4096}+</)"""  # a setter, or XML
)
_SUFFIX = r"(?:_(?:value|prod|production|staging|dev|live|\d\d?))?"


def _labelled(names: str, separator: str = _ASSIGNED) -> re.Pattern[str]:
    """For lower-case text. It ends where the value starts."""
    return re.compile(rf"""({names}){_SUFFIX}({separator})(?:[bf]?(["'`]))?+(?:{_SCHEME})?+""")


_API_KEY = _labelled("api[_ -]?key|authorization")
_PASSWORD = _labelled("pass(?:word|wd|phrase|(?<![a-z]pass)(?==)|(?<=_pass))|pwd", rf"{_ASSIGNED}|[ ](?![=:])")
_OTHER = _labelled(
    "secret|token|key(?:_base|-data)?|credentials?|auth|password",
    rf"{_ASSIGNED}|(?<!auth)(?:[ ]is:?)?[ \t|{SIGN}]{{1,80}}+",
)
_SECRET_KEY = re.compile(
    r"(?:access|secret|private|signing|encryption|account|master|subscription|client|auth|app|api|admin|service)"
    r"[_ -]?\Z"
)
_PUBLIC_TOKEN = re.compile(r"(?:page|next|continuation|cursor|sync|idempotency|key|client|lock)[_-]?\Z")
_QUOTED = re.compile(r"""[^\s"'`\\,:}\]][^\s"'`\\]*+""")
_BARE = re.compile(rf"""(?![:=])[^\s{SIGN}"'`\\;&,<>(){{}}\[\]]++""")
_SHELL_WORD = re.compile(r"""[^\s"'`\\;,:}\]][^\s"'`\\;]*+""")
_NUMBER_OR_MEMBER = re.compile(r"[-+\d._]+(?:e[-+]?\d+)?|0x[\da-f]{1,16}|[a-z_$]\w{0,19}(?:[?!]?\.[A-Za-z_]\w{0,19})+")
_CALLED = re.compile(r"[({\[]|<(?!/)")
_LINE = re.compile(r"\d{1,5}:")  # the name was a file's, in the output of grep
_PLACE = re.compile(r"[\w+]{1,20}://|arn:|sha\d+[-:]|[~.]*/[a-z]{2,10}/|.*\.(?:json|pem|key|txt|ya?ml|p12)\Z")
_STRONG = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[!@#$%^&*])[^()\[\]{}]{8,}")
_MIXED = re.compile(r"(?=.*[a-z])(?=.*[A-Z])[\w+/-]{20}")
_SIGNS = re.compile(r"(?=(?:\D*+\d){3})(?=(?:[^!@#$%^&*]*+.){4})[^\[\]{}/|]{40,100}")  # as Django makes its key
_BEARER = re.compile(rf"bearer(?<!\wbearer)[ \t]++({_TOKEN}{{16,}}+=*)")
_BASIC = re.compile(r"basic(?<!\wbasic)[ \t]++([a-z0-9+/]{8,}+=*)")
_SK = re.compile(r"sk-(?<!\wsk-)(?<!\w-sk-)[\w-]{16,}+")
_HINTS = [re.compile(hint) for hint in ("api[_ -]?key", "authorization", "bearer", r"sk-[\w-]{16}")]


def _is_code(text: str, bare: re.Match[str]) -> bool:
    return bool(_NUMBER_OR_MEMBER.fullmatch(bare[0]) or _CALLED.match(text, bare.end()) or _LINE.match(bare[0]))


def _values(text: str, label: re.Pattern[str]) -> Iterator[tuple[re.Match[str], re.Match[str]]]:
    """Each label with its value, unless that is a number, a call or the place of a secret."""
    lower, done = text.lower(), 0
    while name := label.search(lower, done):
        shell = name[2] == "=" and label is _PASSWORD and text[name.start() : name.end(1)].isupper()
        value = (_QUOTED if name[3] else _SHELL_WORD if shell else _BARE).match(text, name.end())
        done = value.end() if value and len(value[0]) > NESTED else name.end()
        in_url = value and name[2] == ":" and "@" in value[0]
        if value and not (in_url or _PLACE.match(value[0])) and (name[3] or not _is_code(text, value)):
            yield name, value


def _login(encoded: str) -> str | None:
    """The `user:password` that Basic authorisation encodes."""
    with suppress(ValueError):
        if ":" in (login := b64decode(encoded + "==").decode()) and login.isprintable():
            return login
    return None


def _is_example_login(encoded: str) -> bool:
    user, _, password = (_login(encoded) or "").partition(":")
    return bool(user or password) and is_stand_in(password) and not is_generated(user)


def api_keys(text: str) -> Iterator[Span]:
    """What follows `Bearer`, `api_key` or `Authorization`, and keys that start with `sk-`."""
    for name, value in _values(text, _API_KEY):
        if (is_key if name[3] else is_generated)(value[0]) and not _is_example_login(value[0]):
            yield value.span()
    yield from (found.span(1) for found in _BEARER.finditer(text.lower()) if is_key(text[slice(*found.span(1))]))
    yield from (found.span() for found in _SK.finditer(text) if is_generated(found[0][3:]))


def may_hold_api_key(text: str) -> bool:
    """A quick test, which most texts fail."""
    lower = text.lower()
    return any(hint.search(lower) for hint in _HINTS)


def is_credential(name: str, value: str) -> bool:
    """Whether a member of JSON with such a name holds one. That is data and not code, so any API key counts."""
    if "key" in name.lower():
        return len(value.split()) == 1 and not is_stand_in(value)
    return any(map(is_key, value.split()))


def basic_logins(text: str) -> Iterator[Span]:
    for found in _BASIC.finditer(text.lower()):
        encoded = text[slice(*found.span(1))]
        if (_login(encoded) or (len(encoded) >= 16 and is_generated(encoded))) and not _is_example_login(encoded):
            yield found.span(1)


def passwords(text: str) -> Iterator[Span]:
    """Settings hold people's passwords. In code, where a test's `"hunter2"` is no secret, only a strong one counts."""
    for name, value in _values(text, _PASSWORD):
        before = text[max(0, name.start() - 40) : name.start()]
        if name[2] == " ":
            setting = re.search(r"(?:--(?:\w+-)?|\blogin \S+\s+)\Z", before) is not None
            if not setting:
                continue
        elif name[3]:
            setting = name[2] in ("=", ": ") and text[name.start() : name.end(1)].isupper()
        else:
            setting = name[2].rstrip() in ("=", ":", ">")
        strong = _STRONG.fullmatch(value[0]) and not (is_stand_in(value[0]) or is_example(value[0]))
        folder = name[1] == "pwd" and value[0].startswith("/")
        if (strong or (is_chosen if setting else is_generated)(value[0])) and not folder:
            yield value.span()


def tokens(text: str) -> Iterator[Span]:
    """A long random value under any other name for a secret, such as `AWS_SESSION_TOKEN`."""
    for name, value in _values(text, _OTHER):
        before = text[max(0, name.start() - 16) : name.start()].lower()
        any_key = text.startswith(("_KEY", "?key", "&key"), name.start() - 1) and _MIXED.match(value[0])
        if name[1].startswith("key") and not (_SECRET_KEY.search(before) or (any_key and "pub" not in before)):
            continue
        if name[1] == "token" and _PUBLIC_TOKEN.search(before):
            continue
        long = len(value[0]) >= (12 if name[2].strip() else 16)
        if (long and is_generated(value[0]) and not _is_example_login(value[0])) or _SIGNS.fullmatch(value[0]):
            yield value.span()
