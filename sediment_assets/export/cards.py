"""A dataset card: which build a set of files came from, what was left out, and how to tell that they are whole."""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from textwrap import indent
from typing import Any

import yaml

from sediment_assets.engine.build import Build
from sediment_assets.engine.catalog import TABLES
from sediment_assets.export.choosing import Chosen
from sediment_assets.export.earlier import as_published

NOTES = """\
The rows hold what agents and people wrote. Secrets of known forms are redacted; review the rest before you share it.
A later quarantine does not reach these files, so export again after one; `sediment holders` names them.
`sha256sum` checks a file against its hash, and `sediment why ID` says why a call is in a table or not."""


def _table(columns: Iterable[str], rows: Iterable[Iterable[Any]]) -> Iterator[str]:
    header = list(columns)
    for cells in (header, ["---"] * len(header), *rows):
        yield f"| {' | '.join(map(str, cells))} |"
    yield ""


def _holdout_cut(build: Build) -> str | None:
    if build.snapshot.policy.split.by != "time":
        return None
    cuts = as_published(build.whole if isinstance(build, Chosen) else build, "session_splits").select("cut").head(1)
    return next((cut.isoformat() for cut in cuts.collect()["cut"].drop_nulls()), None)


def card_lines(
    build: Build,
    tables: Sequence[str],
    files: Mapping[str, Mapping[str, Any]],
    skips: Mapping[str, Mapping[str, int]],
) -> Iterator[str]:
    """`files` has the `rows`, `bytes` and `sha256` of each."""
    snapshot, choice = build.snapshot, build.choice.given if isinstance(build, Chosen) else {}
    about: dict[str, Any] = {
        "org_id": snapshot.org_id,
        "build_id": snapshot.build_id if snapshot.fact_versions else None,  # a bundle names no build
        "generation": snapshot.generation,
        "quarantine_revision": snapshot.quarantine_revision,
        "policy_digest": snapshot.policy.digest,
        "policy": snapshot.policy.model_dump(),
        "holdout_cut": _holdout_cut(build),
        **choice,
        "files": files,
        "skips": {kind: dict(counts) for kind, counts in skips.items()},
    }
    counts = [(kind, *count) for kind, reasons in skips.items() for count in reasons.items()]
    yield from ("---", yaml.safe_dump(about, sort_keys=False).rstrip(), "---", "", f"# {', '.join(tables)}", "")
    for name in tables:
        shape = TABLES[name].shape
        yield f"- `{name}`: {shape.__doc__ or ''}" + f" Schema: `{shape.schema_uri}`." * bool(shape.schema_uri)
    origin = f"build `{about['build_id']}`" if about["build_id"] else "a bundle"
    yield from ("", f"Made from {origin} of generation `{about['generation']}`. The header has the whole policy.", "")
    if about["holdout_cut"]:
        yield from (f"The holdout's cut is {about['holdout_cut']}.", "")
    if "where" in choice:
        yield from ("Only the rows that meet this condition were taken:", "", indent(choice["where"], "    "), "")
    if "per_session" in choice:
        yield from (f"At most {choice['per_session']} rows were taken from one session.", "")
    yield from _table(["File", "Rows", "Bytes", "SHA-256"], ([name, *file.values()] for name, file in files.items()))
    yield from _table(["Counter", "Reason", "Count"], counts) if counts else ("Nothing was skipped.", "")
    yield NOTES


def carded_hashes(card: bytes) -> dict[str, str] | None:
    """The SHA-256 of each file that a card names. None if the text is no card of ours."""
    with suppress(yaml.YAMLError, RecursionError, ValueError, LookupError, TypeError, AttributeError):
        about = yaml.safe_load(card.partition(b"\n---")[0])
        if about["policy_digest"]:
            return {str(name): file["sha256"] for name, file in about["files"].items()}
    return None


def with_card(
    files: Mapping[str, Iterable[str]],
    name: str,
    build: Build,
    tables: Sequence[str],
    skips: Mapping[str, Mapping[str, int]],
) -> dict[str, Iterable[str]]:
    """The files, and after them their card, which must be read last. Without a row there is no card."""
    written: dict[str, dict[str, Any]] = {}

    def measured(file: str, lines: Iterable[str]) -> Iterator[str]:
        digest, rows, size = hashlib.sha256(), 0, 0
        for line in lines:
            digest.update(content := line.encode() + b"\n")
            rows, size = rows + 1, size + len(content)
            yield line
        if rows:
            written[file] = {
                "rows": rows if file.endswith(".jsonl") else 0,
                "bytes": size,
                "sha256": digest.hexdigest(),
            }

    def card() -> Iterator[str]:
        yield from card_lines(build, tables, written, skips) if written else ()

    return {file: measured(file, lines) for file, lines in files.items()} | {name: card()}
