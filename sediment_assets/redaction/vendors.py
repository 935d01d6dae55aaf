"""Tokens that are known by their form."""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

from sediment_assets.redaction.spans import LETTER, SIGN, Span
from sediment_assets.redaction.values import is_chosen

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

# These find no secret, or a whole URL or block. Ours take the secret alone, so that code keeps its lines.
_UNUSED_RULES = re.compile(
    "generic-credential-uri|mongodb-connection-string|[./]private-key|client-id|curl-auth-header"
)
_BLANKS = bytes.maketrans(f"{LETTER}{SIGN}\\".encode(), b"   ")
_WORD = re.compile(r"""[^\s"'\\]{8,}""")
_TOKENS = [  # those that the rule set knows only beside another, or not at all
    re.compile(r"A(?<![A-Za-z0-9]A)[KS]IA[A-Z0-9]{16}(?![A-Za-z0-9])"),
    re.compile(r"(?:IQoJb3JpZ2lu|FwoGZXIvYXdz|FQoGZXIvYXdz)[A-Za-z0-9+/]{40,}+=*"),  # AWS's session tokens
    *(re.compile(rf"{start}(?<!\w{start})[\w-]{{28,}}+") for start in ("GOCSPX-", "whsec_", r"ya29\.")),
]


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(confidence="medium"), base64=False)  # it only matches: no credential is ever tried


def _words(text: str) -> Iterator[re.Match[str]]:
    findings = _scanner().scan(text.encode().translate(_BLANKS))
    findings = [finding for finding in findings if not _UNUSED_RULES.search(finding.rule_id)]
    # An invisible finding is the other half of a pair. Alone it could be any hash.
    paired = any(finding.visible for finding in findings)
    for finding in findings:
        if finding.visible or (paired and "secret" in finding.rule_id):
            yield from _WORD.finditer(text, finding.location["start_offset"], finding.location["end_offset"])
    for rule in _TOKENS:
        yield from rule.finditer(text)


def vendor_tokens(text: str) -> Iterator[Span]:
    return (word.span() for word in _words(text) if word[0].strip("0123456789.,e+-[]{}") and is_chosen(word[0]))
