"""The body of a private key, whatever stands between its lines: prefixes, quotes, or the code that joins them."""

import re
from base64 import b64decode
from collections.abc import Iterable, Iterator
from itertools import pairwise

from sediment_assets.redaction.spans import Span
from sediment_assets.redaction.values import is_random

MAX_GAP = 500
"""Between two lines of a key."""
LINE, SHORT_LINE = 32, 16

_BOUNDARY = re.compile(r"(BEGIN|END)\b(?:([^a-z-]{1,40}?PRIVATE[^a-z-]{1,12}?KEY)|[A-Z0-9 ]{1,40}-----)")
_RUN = re.compile(r"[A-Za-z0-9][A-Za-z0-9+/]*+=*+")  # without the sign of a diff or a comment before it
_HASH_OR_TIME = re.compile(r"[0-9a-f]+|[0-9A-F]+|[\d/+TZe]+")
_ENCODED = re.compile(r"LS0tLS1CRUdJTi[A-Za-z0-9+/]{64,}+=*")  # a whole PEM file in base64, as Kubernetes holds it


def _prefix(text: str, boundary: re.Match[str]) -> set[str]:
    """What a tool prints before each line."""
    before = text[max(0, boundary.start() - MAX_GAP) : boundary.start()].rpartition("\n")[2]
    return set(_RUN.findall(before.rstrip("- ").rpartition("-----")[2]))


def _lines(runs: Iterable[re.Match[str]], boundary: re.Match[str], prefix: set[str], whole: bool) -> Iterator[Span]:
    """The random runs, going away from a boundary. In a whole key the last may be too short to look random."""
    last, rest, found = boundary, list[re.Match[str]](), False
    for run in runs:
        if max(run.start() - last.end(), last.start() - run.end()) > MAX_GAP:
            return
        if run[0] in prefix or _HASH_OR_TIME.fullmatch(run[0]) or run.string[run.start() - 1] == "_":
            continue
        if len(run[0]) >= (SHORT_LINE if found or whole else LINE) and is_random(run[0]):
            prefix |= {word[0] for word in rest}
            last, rest, found = run, [], True
            yield run.span()
        else:
            rest.append(run)
    if found and whole:
        yield from (run.span() for run in rest if _may_end_a_key(run[0]))


def _may_end_a_key(run: str) -> bool:
    return (run.endswith("=") and len(run) % 4 == 0) or (len(run) >= 4 and is_random(run * 3))


def private_keys(text: str) -> Iterator[Span]:
    yield from (file.span() for file in _ENCODED.finditer(text) if b"PRIVATE" in b64decode(file[0][:64]))
    for first, second in pairwise([None, *_BOUNDARY.finditer(text), None]) if "PRIVATE" in text else ():
        opening = first if first and first[1] == "BEGIN" and first[2] else None
        closing = second if second and second[1] == "END" and second[2] else None
        runs = _RUN.finditer(text, first.end() if first else 0, second.start() if second else len(text))
        if opening:
            yield from _lines(runs, opening, _prefix(text, opening), whole=closing is not None)
        elif closing:  # as `tail` prints it
            yield from _lines(reversed(list(runs)), closing, _prefix(text, closing), whole=False)
