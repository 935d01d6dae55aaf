from datetime import UTC, datetime

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import TypeAdapter, ValidationError

from sediment_assets.shapes import scalars as s
from sediment_assets.shapes.text import escape, unescape

NEW_YEAR = datetime(2026, 1, 1, tzinfo=UTC)
NORMALISED = [
    (s.OrgId, "ACME", "acme"),
    (s.Id, "\x1c a B\u3000", "a B"),
    (s.Verbatim, " a ", " a "),
    (s.Slug, " A b/C.git ", "a b/c.git"),
    (s.SlugOrEmpty, " ", ""),
    (s.Sha, " " + "AB" * 20, "ab" * 20),
    (s.Branch, " refs/heads/refs/heads/ Main", "Main"),
    (s.Host, "Git.Example", "git.example"),
    (s.Label, " \ud800\0 ", "\ud800\0"),
    (s.Count, "5", 5),
    (s.Count, 5.0, 5),
    (s.Share, 1, 1.0),
    (s.Time, "2026-01-01 02:00+0200", NEW_YEAR),
    (s.Time, "2026-01-01t00:00:00.0000009z", NEW_YEAR),
    (s.Time, 1767225600000, NEW_YEAR),
]
REFUSED = [
    *((s.OrgId, value) for value in (" acme", "_a", "a" * 65, "\u212a", "acme\n")),
    *((s.Id, value) for value in (" ", "a\0", "\ud800", 7)),
    *((s.Slug, value) for value in ("", "a", "a/", "a/b/c")),
    *((s.Host, value) for value in ("a:1", "a.", "-a")),
    *((s.RepositoryId, value) for value in ("01", 1, "1" * 21)),
    *((s.Time, value) for value in ("2026-01-01T00:00:00", "2026-01-01", "9999-12-31T23:59:59-01:00")),
    (s.Sha, "abc1234"),
    (s.Count, 5.5),
    (s.Count, 2**63),
    (s.Ordinal, "1"),
    (s.Share, float("nan")),
]


@pytest.mark.parametrize(("kind", "value", "expected"), NORMALISED, ids=lambda _: "")
def test_normal_form(kind, value, expected):
    result = TypeAdapter(kind).validate_python(value)
    assert (result, type(result)) == (expected, type(expected))


@pytest.mark.parametrize(("kind", "value"), REFUSED, ids=lambda _: "")
def test_refused(kind, value):
    with pytest.raises(ValidationError):
        TypeAdapter(kind).validate_python(value)


@given(st.lists(st.text(st.sampled_from("ad8f0\ud7fe\ud7ff\ud800\udfff\ue000"))))
def test_escaping_is_reversible_storable_and_keeps_order(texts):
    stored = [escape(text).encode().decode() for text in texts]
    assert list(map(unescape, sorted(stored))) == sorted(texts)
