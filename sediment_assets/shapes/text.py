"""Lossless text: JSON as it is stored and compared, and strings that are not valid Unicode."""

import hashlib
import json
import re
from typing import Any

HASH_BYTES = 16

_CANONICAL = {
    ascii_only: json.JSONEncoder(sort_keys=True, separators=(",", ":"), ensure_ascii=ascii_only, check_circular=False)
    for ascii_only in (True, False)
}
_UNSTORABLE = re.compile("[\ud7ff-\udfff]")
_ESCAPE = re.compile("\ud7ff(d[0-9a-f]{3})")


def escape(text: str) -> str:
    """Write each lone surrogate as the unassigned U+D7FF and its four hex digits. This keeps code-point order."""
    return text if text.isascii() else _UNSTORABLE.sub(lambda found: f"\ud7ff{ord(found[0]):04x}", text)


def unescape(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text) if "\ud7ff" in text else text


def canonical(value: Any, *, ascii_only: bool = True) -> str:
    """JSON with sorted keys and no spaces."""
    return _CANONICAL[ascii_only].encode(value)


def content_hash(content: str | bytes) -> bytes:
    return hashlib.blake2b(content.encode() if isinstance(content, str) else content, digest_size=HASH_BYTES).digest()


def fingerprint(*values: Any) -> str:
    """A hex name for some JSON values."""
    return content_hash(canonical(values)).hex()
