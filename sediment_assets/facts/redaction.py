"""Bearer tokens and API keys, removed before anything is stored. docs/concepts/redaction.md gives the rules."""

import re
from collections.abc import Callable
from functools import lru_cache
from typing import Any, NamedTuple

from sediment_assets.errors import InputError
from sediment_assets.facts.records import MAX_DEPTH
from sediment_assets.redaction.labels import api_keys, is_credential, may_hold_api_key
from sediment_assets.redaction.spans import MARKER, without

Secrets = frozenset[str]
NO_SECRETS: Secrets = frozenset()

_TOKEN = r"[A-Za-z0-9\-._~+/]{16,}=*"
_API_KEY = r"api[_\- ]?key"
# A hyphen starts a fresh label, so the unquoted form need only follow underscores. That keeps the search linear.
_LABEL = rf"""(?:(?P<around>["'])(?:[A-Za-z0-9]++[_-])*{_API_KEY}(?P=around)|(?:[A-Za-z0-9]++_)*{_API_KEY})"""

_HEADER = re.compile(rf"((?<!\w)Authorization\s*[:=]\s*Bearer[ \t]+){_TOKEN}", re.IGNORECASE)
# A value that meets a line end before its closing quote is closed by its last escaped quote.
_PAIR = re.compile(
    r"""(["'])([^"']++)\1\s*:\s*(["'])((?:\\.|(?!\3).)++(?=\3|\Z)|(?!\3).*\\(?=\3))\3?""",
)
_LABELLED = re.compile(
    rf"(?P<label>(?<![A-Za-z0-9_]){_LABEL}\s*[:=]\s*)"
    rf"""(?:{_TOKEN}|(?P<open>["'])[^"'\s]{{8,}}+(?P<close>(?P=open)|\Z))""",
    re.IGNORECASE,
)
_BEARER = re.compile(rf"((?<!\w)Bearer[ \t]+)({_TOKEN})", re.IGNORECASE)
_REDACTED = re.compile(rf"(?i:Bearer[ \t]+)?{re.escape(MARKER)}")  # a second pass, as on moving in, changes nothing
_SECRET_KEY = re.compile(r"sk-(?<![A-Za-z0-9_-]sk-)[A-Za-z0-9_-]{16,}")
_MAY_NAME_A_KEY = re.compile("ap[i\u0131]\u0307?[-_ ]?key")  # in case-folded text


class TooDeep(InputError):
    def __init__(self) -> None:
        super().__init__(f"nested more than {MAX_DEPTH} levels deep")


@lru_cache(4096)
def is_credential_key(key: str) -> bool:
    name = key.casefold().replace("-", "_")
    return name in ("authorization", "proxy_authorization", "api_key", "apikey") or name.endswith("_api_key")


def _redact_pair(pair: re.Match[str]) -> str:
    if not is_credential_key(pair[2]):
        return pair[0]
    return pair.string[pair.start() : pair.start(4)] + MARKER + pair.string[pair.end(4) : pair.end()]


def _basic(text: str) -> str:
    folded = text.casefold()
    bearer, key = "bearer" in folded, _MAY_NAME_A_KEY.search(folded)
    if bearer:
        text = _HEADER.sub(rf"\1{MARKER}", text)
    if key or "authorization" in folded:
        text = _PAIR.sub(_redact_pair, text)
    if key:
        text = _LABELLED.sub(rf"\g<label>\g<open>{MARKER}\g<close>", text)
    if bearer:
        text = _BEARER.sub(rf"\1{MARKER}", text)
    return _SECRET_KEY.sub(MARKER, text) if "sk-" in text else text


def map_strings(value: Any, change: Callable[[str, str], str], key: str = "", depth: int = 0) -> Any:
    """Replace each string in a JSON value by `change(string, the key directly above it)`."""
    if isinstance(value, str):
        return change(value, key)
    if depth > MAX_DEPTH:
        raise TooDeep
    if isinstance(value, dict):
        return {name: map_strings(item, change, name, depth + 1) for name, item in value.items()}
    if isinstance(value, list):
        return [map_strings(item, change, "", depth + 1) for item in value]
    return value


class Redaction(NamedTuple):
    """How one record is redacted."""

    basic: bool = False
    """By the seed's rules, which a canonical fact keeps. They also rewrite code."""
    echoes: Secrets = NO_SECRETS
    """Secrets to remove wherever they fill whole lines, as when a tool prints back the key that it was given."""

    def text(self, text: str) -> str:
        return self._without_echoes(self._text(text))

    def json(self, value: Any, key: str = "") -> tuple[Any, Secrets]:
        """The value without credentials, and those of them that stood under a credential key."""
        found = set()

        def redact(text: str, name: str) -> str:
            if not is_credential_key(name) or not (self.basic or is_credential(name, text)):
                return self.text(text)
            if _REDACTED.fullmatch(text):
                return text
            bearer = _BEARER.fullmatch(text)
            found.add(bearer[2] if bearer else text)
            return self._without_echoes((bearer[1] if bearer else "") + MARKER)

        return map_strings(value, redact, key), frozenset(found - {""})

    def _text(self, text: str) -> str:
        if self.basic:
            return _basic(text)
        return without(text, api_keys) if may_hold_api_key(text) else text

    def _without_echoes(self, text: str) -> str:
        return _echo(self.echoes).sub(MARKER, text) if self.echoes else text


@lru_cache(16)
def _echo(secrets: Secrets) -> re.Pattern[str]:
    longest_first = "|".join(map(re.escape, sorted(secrets, key=len, reverse=True)))
    return re.compile(rf"^(?:{longest_first})$", re.MULTILINE)
