"""Recognise a text without keeping it: a short rolling hash picks the candidates, and a slow one confirms them.

Whoever can recognise a text can test guesses at it. Only a key that is kept elsewhere prevents that.
"""

import hashlib
import hmac
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from sediment_assets.redaction.spans import MARKER, replace
from sediment_assets.redaction.spelling import folded, spans_of, within_literals

LONGEST = 2**16
"""In bytes, folded."""
_CHUNK, _BASE, _SIEVE_BITS = 2**18, 0x9E3779B1, 28


class Fingerprint(NamedTuple):
    length: int
    sieve: int
    proof: str


class Hasher(NamedTuple):
    salt: str
    key: str = ""

    def proof(self, text: bytes) -> str:
        return _slow_hash(hmac.digest(self.key.encode(), text, "sha256"), self.salt)

    def pad(self, proof: str) -> int:
        return int.from_bytes(hmac.digest(self.key.encode(), proof.encode(), "sha256")) % (1 << _SIEVE_BITS)

    def fingerprint(self, text: bytes) -> Fingerprint:
        proof = self.proof(text)
        return Fingerprint(len(text), int(_windows(_sums(text), len(text))[0]) ^ self.pad(proof), proof)


@lru_cache(4096)
def _slow_hash(content: bytes, salt: str) -> str:
    return hashlib.scrypt(content, salt=salt.encode(), n=2**14, r=8, p=1, dklen=16).hex()


@cache
def _powers(exponent: int) -> NDArray[np.uint32]:
    return np.full(_CHUNK + LONGEST, pow(_BASE, exponent, 2**32), np.uint32).cumprod(dtype=np.uint32)


def _sums(chunk: bytes) -> NDArray[np.uint32]:
    sums = np.zeros(len(chunk) + 1, np.uint32)
    np.cumsum(np.frombuffer(chunk, np.uint8) * _powers(1)[: len(chunk)], dtype=np.uint32, out=sums[1:])
    return sums


def _windows(sums: NDArray[np.uint32], length: int) -> NDArray[np.uint32]:
    """A polynomial hash of each stretch of that length."""
    spanned = sums[length:] - sums[:-length]
    return (spanned * _powers(-1)[: len(spanned)]) >> (32 - _SIEVE_BITS)  # type: ignore[return-value]


class Texts:
    """Finds some texts, given folded or by their fingerprints. One that has been met is known from then on."""

    def __init__(self, known: Iterable[bytes] = (), sought: Iterable[tuple[Hasher, Fingerprint]] = ()) -> None:
        self._known = set(known)
        self._sought = [(hasher, mark, mark.sieve ^ hasher.pad(mark.proof)) for hasher, mark in sought]
        self._count = len(self._known) + len(self._sought)

    def __len__(self) -> int:
        return self._count

    def _recognised(self, plain: bytes) -> Iterator[tuple[Fingerprint, bytes]]:
        by_length = defaultdict(list)
        for each in self._sought:
            by_length[each[1].length].append(each)
        for start in range(0, len(plain) if by_length else 0, _CHUNK):
            sums = _sums(chunk := plain[start : start + _CHUNK + max(by_length) - 1])
            for length, sought in by_length.items():
                hashes = _windows(sums, length)
                for hasher, mark, sieve in sought:
                    candidates = {chunk[at : at + length] for at in np.flatnonzero(hashes == sieve)}
                    yield from ((mark, text) for text in candidates if hasher.proof(text) == mark.proof)

    def found_in(self, text: str) -> list[bytes]:
        plain = folded(text) if self else b""
        for mark, recognised in self._recognised(plain):
            self._known.add(recognised)
            self._sought = [each for each in self._sought if each[1] != mark]
        return [each for each in [*self._known] if each in plain]  # another thread may add one

    def among(self, texts: Iterable[str]) -> "Texts":
        """Those that any of many texts holds. Asking for each of them is quick after that."""
        return Texts(self.found_in("\0".join(texts)))

    def masked(self, text: str) -> str:
        found = self.found_in(text)
        return replace(text, ((span, MARKER) for span in spans_of(text, found))) if found else text

    def masked_json(self, document: str) -> str:
        """It stays JSON, or the piece of JSON that it was."""
        return within_literals(document, spans_of(document, found)) if (found := self.found_in(document)) else document
