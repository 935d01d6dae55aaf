"""E-mail addresses. Each has a stand-in of its own, which depends on nothing else."""

import re
from collections.abc import Iterator
from hashlib import blake2b

from sediment_assets.redaction.spans import Change
from sediment_assets.redaction.terms import Rule, Text, spelled

FULL_NAME = "User"
_DOMAIN = re.compile(
    r"@(?:[a-z0-9-]{1,63}\.){1,6}(?:com|org|net|edu|gov|info|biz|name|dev|app|xyz|tech|cloud|email|online|site|studio"
    r"|team|(?!js|ts|py|md|rb|go|rs|cs)[a-z]{2})(?![\w(-]|\.\w)"
)
_LOCAL = re.compile(r"(?:\\(?:[nrt]|u[0-9a-f]{4})|(?<![\w\\]))[._+-]*([a-z0-9][a-z0-9._+-]*(?:\[bot\])?)\Z")
_MADE_UP = re.compile(r".*[@.](?:example|test|domain|email|company|acme|foo|bar|bad|evil|your\w*|[a-z])\.(?:co\.)?\w+")
_NOBODY = re.compile(
    r"(?:git|hg|root|user|username|you|me|name|email|someone|test\w*|foo|bar|alice|bob|john|jane|[a-z]|admin|bot|info"
    r"|hello|contact|support|help|sales|security|privacy|legal|team|dev|(?:do-?not|no)-?reply)\d*@.*"
)
_IN_A_URL = re.compile(r"(?://(?:[^\s/@\"\\]*:)?|\b(?:ssh|scp) (?:-\w+ )*)\Z")
_REMOTE = re.compile(r":[\w~/]|/")
_SIGNATURE = re.compile(
    r"(?:\bauthor|\\nauthor|committer|commit|-by): +([^\s<\"\\](?:[^<>\"\\\n]|\\+u\w{4}){0,50}) <\Z"
)
_EXAMPLES = re.compile(r"git@.*|(?:user(?:-\w{4})?|you|test|noreply)@example\.\w+")


def stand_in(address: str) -> str:
    name = f"user-{blake2b(address.lower().encode(errors='surrogatepass'), digest_size=2).hexdigest()}"
    return f"{'noreply' if address.lower().startswith('noreply@') else name}@example.com"


def address_rules(address: str) -> Iterator[Rule]:
    """For one that is known to be somebody's, whatever it looks like."""
    if "@" in address and not _EXAMPLES.fullmatch(address.lower()):
        new = stand_in(address)
        pattern = rf"{spelled(address)}(?![\w-])"
        yield Rule(address, pattern, lambda text, found: new if text.starts_word(found.start()) else None)


def addresses(text: Text) -> Iterator[Change]:
    """Any that looks like a person's, and the name with which git signs it."""
    for domain in _DOMAIN.finditer(text.lower):
        if not (local := _LOCAL.search(text.before(domain.start()))):
            continue
        start, address = domain.start() - len(local[1]), local[1] + domain[0]
        before = text.before(start)
        if _MADE_UP.fullmatch(address) or _NOBODY.fullmatch(address):
            continue
        if not (_IN_A_URL.search(before) or _REMOTE.match(text.after(domain.end()))):
            yield (start, domain.end()), stand_in(address)
            if signed := _SIGNATURE.search(before):
                yield (start - len(signed[1]) - len(" <"), start - len(" <")), FULL_NAME
