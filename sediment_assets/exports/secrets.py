"""Find what must not leave in an export. docs/redaction.md gives the rules.

The text may be JSON, nested to any depth. It is not parsed: no span holds a quote or cuts an escape, so it stays JSON.
"""

import re
from collections.abc import Iterator
from functools import cache
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from kingfisher_sdk import Scanner

Span = tuple[int, int]

# These find a whole URL or block. The rules below take the secret alone, so that code keeps its lines.
_REPLACED_RULES = ("generic-credential-uri", "mongodb-connection-string", "private-key")
_SECRET_WORD = re.compile(r"[^\s\"']{8,}")
_TOKENS = [  # those that the rule set knows only beside another, or not at all
    re.compile(r"(A(?<!\wA)[KS]IA[A-Z0-9]{16})\b(?<!EXAMPLE)"),
    re.compile(
        r"(?:_access_key|_ACCESS_KEY|AccessKey)[\s\"']*[:=][\s\"']*([A-Za-z0-9/+]{40})(?![\w/+])(?<!EXAMPLEKEY)"
    ),
    *(
        re.compile(rf"({start}(?<!\w{start})(?=[a-zA-Z_-]*\d)[\w-]{{28,}})")
        for start in ("GOCSPX-", "whsec_", r"ya29\.")
    ),
]
_BASE64, _GAP = "[A-Za-z0-9+/=]", "[^A-Za-z]{1,40}+"  # between a key's lines stand quotes, line numbers or diff signs
_PRIVATE_KEY = re.compile(
    rf'-----BEGIN [A-Z0-9 ]{{0,40}}PRIVATE KEY(?: BLOCK)?-{{4}}(?:{_GAP}[\w-]+: [^\n"]*+){{0,3}}'
    rf"((?:{_GAP}{_BASE64}{{32,}}+)+(?:(?:{_GAP}(?!END ){_BASE64}++){{1,2}}(?=[^A-Za-z]{{1,40}}END ))?)"
)
_KEY_LINE = re.compile(rf"(?<![0-9/])[0-9/][0-9+/]*+[A-Za-z]{_BASE64}*|[A-Za-z]{_BASE64}*")
_UNICODE = r"\\++u[0-9a-f]{4}"
_URL_PASSWORD = re.compile(
    rf"""://[^\s:/"'\\<>]*+:(?![$*\[]|%[a-z(]|%\w+%@|\d+[?#])((?:[^\s/"'`\\<>{{}}]|{_UNICODE}){{1,256}})@(?=[\w\[${{])"""
)
_NAME = rf"(?:\w|{_UNICODE})(?:[\w@-]|\.(?=\w)|{_UNICODE})*+"
_HOMES = [
    re.compile(rf"/(?:Users|home)\\*+/({_NAME})"),
    re.compile(rf":(?<=[A-Za-z]:)(?P<slash>\\++|/)[Uu]sers(?P=slash)({_NAME}(?:(?: {_NAME}){{1,2}}(?=(?P=slash)))?)"),
    re.compile(r"-(?<=[-/\\]-)(?:Users|home)-(\w+)"),  # as Claude Code names a project's folder
]
_STARTS_A_PATH = re.compile(
    r"(?:^|[^\w.~@})\]*-]|\\[nrt]|\[[\d;]*m|\s-[IL]|[\s\"][ab]|^-|\\n-|\n-|/mnt/\w|\W/\w|/var|/Data)\Z"
)
_NOBODY = re.compile(
    r"(?i)users?(?:name)?|me|you|name|test|example|foo|shared|public|default|runner(?:admin)?|ubuntu|ec2-user|node|app|"
    r"git|linuxbrew|vscode|jovyan|circleci|vagrant|index|dashboard|settings|profile|about|login|feed|\d+|"
    r".*\.(?:html?|[jt]sx?|vue|s?css|php|py|md|json|png|svg|jpg)"
)


@cache
def _scanner() -> "Scanner":
    from kingfisher_sdk import Rules, Scanner

    return Scanner(Rules(confidence="medium"), base64=False)  # it only matches: no credential is ever tried


def _unescaped(text: str) -> str:
    """The text with white space in place of its escapes, so that a word after one starts where it should."""
    text = re.sub(r"\\u[0-9a-f]{4}", " " * 6, text).replace("\\n", " \n")
    return re.sub(r"\\[rtbf]", "  ", text).replace("\\", " ")


def _vendor_tokens(text: str) -> set[str]:
    findings = _scanner().scan(text.encode(errors="replace"))
    findings = [finding for finding in findings if not finding.rule_id.endswith(_REPLACED_RULES)]
    # An invisible finding is the other half of a pair. Alone it could be any hash.
    paired = any(finding.visible for finding in findings)
    found = [each.secret for each in findings if each.visible or (paired and "secret" in each.rule_id)]
    found += [token for rule in _TOKENS for token in rule.findall(text)]
    return {word for secret in found for word in _SECRET_WORD.findall(secret) if word.strip("0123456789.,e+-[]{}")}


def secrets_in(text: str) -> Iterator[Span]:
    plain = _unescaped(text)
    for token in _vendor_tokens(plain):
        yield from (found.span() for found in re.finditer(re.escape(token), plain))
    for key in _PRIVATE_KEY.finditer(plain):
        yield from (line.span() for line in _KEY_LINE.finditer(plain, *key.span(1)))
    yield from (url.span(1) for url in _URL_PASSWORD.finditer(text))


def home_names_in(text: str) -> Iterator[Span]:
    for rule in _HOMES:
        for home in rule.finditer(text):
            before, name = text[max(0, home.start() - 12) : home.start()], rule.groups
            if (home[0][0] != "/" or _STARTS_A_PATH.search(before)) and not _NOBODY.fullmatch(home[name]):
                yield home.span(name)
