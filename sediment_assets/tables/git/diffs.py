"""Git's patches, cut into one section per file."""

import codecs
import re
from collections.abc import Iterator
from typing import NamedTuple

import polars as pl

from sediment_assets.engine.services import Contents, Memo
from sediment_assets.frames import COMMIT, Derived, derived, first_reason, skipped
from sediment_assets.shapes.text import escape

RANGE = ["repository", "base", "head"]
PATCHES = pl.Schema(dict.fromkeys([*RANGE, "patch"], pl.String()))
PATCH_FAULTS = {
    "empty_patch": "The patch changes nothing.",
    "binary_patch": "The patch changes a binary file, and lacks its bytes.",
    "patch_not_utf8": "The patch has bytes that are not UTF-8, and so would not apply.",
}
UNREAD_FILES = {
    "unsupported_diff_section": "The file is binary or a submodule, so its change has no lines to read.",
    "malformed_diff_section": "The file has a lone carriage return, so its change cannot be read line by line.",
    "blob_missing": "The clone is partial and lacks the file's content.",
}
SECTION_SKIPS = UNREAD_FILES | {
    "commit_diff_unavailable": "The mirror lacks what is needed to read the commit's change."
}
"""The skips of `commit_sections`."""

_SECTION_START = re.compile(r"^(?=diff )", re.MULTILINE)
_UNSUPPORTED = re.compile(r"^(?:Binary files |(?:.* mode|index \S+) 160000$)", re.MULTILINE)
_ADDED_LINE = re.compile(r"\n\+(.*)")
_PATH_LINES = [re.compile(rf"^{start}(.*)", re.MULTILINE) for start in ("rename to ", r"\+\+\+ ", "--- ")]


class Section(NamedTuple):
    """What a commit did to one file. A declined section has a `reason` and no text."""

    file_path: str
    added_text: str | None = None
    patch: str | None = None
    reason: str | None = None


SECTION = pl.Struct(dict.fromkeys(Section._fields, pl.String))
SECTIONS = pl.Schema(dict.fromkeys(COMMIT, pl.String()) | {"sections": pl.List(SECTION)})


def git_text(output: bytes) -> str:
    """Git's output as it is measured: every kind of line end is LF. Exported patches keep their own."""
    return output.decode(errors="replace").replace("\r\n", "\n").replace("\r", "\n")


def _unquote(path: str) -> str:
    path = path.removesuffix("\t")
    return codecs.escape_decode(path[1:-1].encode())[0].decode(errors="replace") if path.startswith('"') else path


def _path(header: str) -> str:
    renamed, new, old = (found and found[1] for found in (line.search(header) for line in _PATH_LINES))
    if renamed:
        return _unquote(renamed)
    both = header.partition("\n")[0].removeprefix("diff --git ")
    return _unquote((old if new == "/dev/null" else new) or both[len(both) // 2 + 1 :])[2:]


def renamed_from(section: str) -> str | None:
    found = re.search(r"(?m)^rename from (.*)", section.partition("\n@@")[0])
    return _unquote(found[1]) if found else None


def split_sections(patch: str) -> Iterator[Section]:
    for text in filter(None, _SECTION_START.split(patch)):
        header, _, hunks = text.replace("\r\n", "\n").partition("\n@@")
        if _UNSUPPORTED.search(header):
            yield Section(_path(header), reason="unsupported_diff_section")
        elif "\r" in hunks:  # read as a line end, a lone CR would leave the hunk with more lines than it declares
            yield Section(_path(header), reason="malformed_diff_section")
        else:
            yield Section(_path(header), "\n".join(_ADDED_LINE.findall(hunks)), text)


def patch_fault(patch: pl.Expr, upstream: bool) -> pl.Expr:
    """Why a patch cannot turn its base into its head. Bytes that are not UTF-8 were read as U+FFFD."""
    fault = first_reason(
        empty_patch=patch == "",
        binary_patch=patch.str.contains("(?m)^Binary files "),
        patch_not_utf8=patch.str.contains("\ufffd", literal=True),
    )
    return pl.when(not upstream).then(fault)


def first_parent_ranges(wanted: pl.DataFrame, commits: pl.DataFrame) -> pl.DataFrame:
    """The `base` and `head` of each wanted commit that a mirror holds with its parent."""
    held = commits.filter(~pl.col("truncated")).join(wanted, on=COMMIT, how="semi")
    return held.select(*COMMIT, base=pl.col("parents").list.first(), head="target")


def _read(ranges: pl.DataFrame, contents: Contents) -> Iterator[tuple[str, str | None, str, str, list[str]]]:
    for (repository,), spans in ranges.group_by("repository"):
        for span, patch, missing in contents.diffs(repository, spans.select("base", "head").unique().rows()):
            if patch is not None:
                paths = [path.encode(errors="surrogateescape").decode(errors="replace") for path in missing]
                yield repository, *span, escape(patch.decode(errors="replace")), paths


def whole_patches(ranges: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """The `patch` of each range that git can give in full."""
    return pl.DataFrame([row for *row, missing in _read(ranges, contents) if not missing], PATCHES, orient="row")


def range_patches(ranges: pl.DataFrame, contents: Contents, memo: Memo) -> pl.DataFrame:
    """The same, for a step that asks again whenever its repository has a new commit."""
    return memo("range_patches", ranges.select(RANGE), PATCHES, lambda new: whole_patches(new, contents))


def read_sections(ranges: pl.DataFrame, contents: Contents) -> pl.DataFrame:
    """The `sections` of each commit among these first-parent ranges that git can read, in git's order."""
    rows = [
        (repository, head, [*split_sections(patch), *(Section(path, reason="blob_missing") for path in missing)])
        for repository, _, head, patch, missing in _read(ranges, contents)
    ]
    found = pl.DataFrame([(*key, [s._asdict() for s in sections]) for *key, sections in rows], SECTIONS, orient="row")
    heads = ranges.select(*COMMIT, "head").unique()
    return heads.join(found.rename({"commit_sha": "head"}), on=["repository", "head"]).drop("head")


def each_section(found: pl.DataFrame, wanted: pl.DataFrame) -> Derived:
    """A row for each of the `sections` that were found of the wanted commits. An empty commit has one row, all null."""
    rows = found.sort(COMMIT).explode("sections", empty_as_null=True).unnest("sections")
    rows = rows.with_columns(pl.col("file_path").str.replace_all("\ud7ffd7ff", "\ud7ff", literal=True))
    unavailable = wanted.select(COMMIT).unique().join(found, on=COMMIT, how="anti")
    return derived(rows, skipped(unavailable, "commit", "commit_diff_unavailable"), skipped(rows, "file"))


def commit_sections(wanted: pl.DataFrame, commits: pl.DataFrame, contents: Contents) -> Derived:
    """A row for each section of each wanted commit."""
    return each_section(read_sections(first_parent_ranges(wanted, commits), contents), wanted)
