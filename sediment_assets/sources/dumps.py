"""What PostgreSQL's tools make of a table: files that are refused, and JSON whose backslashes `COPY` has doubled."""

import re
from collections.abc import Iterable, Iterator

from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.records import MAX_RECORD_BYTES, Line, Unreadable
from sediment_assets.shapes.json_text import NotJson, parse
from sediment_assets.sources.table_rows import REMEDY

REASON = "table_dump"
_PG_DUMP = re.compile(rb"PGDMP|PGCOPY\n|toc\.dat\0|-- PostgreSQL database (cluster )?dump|(COPY|INSERT INTO) public\.")
_SQL = re.compile(rb"(COPY|INSERT INTO) ")
_DELIMITED = re.compile(rb"(?:[^,;|\t]*+[,;|\t]){5}")
_HEADER = re.compile(rb'[\w" ]*+(?:[,;|\t][\w" ]*+)++\s*')
_IDS = {shape.id_field.encode() for shape in LOGGED.values()}
_DOUBLED, _SINGLE = b"\\\\", b"\\"
_WINDOWS_PATH = re.compile(rb'path": ?"[^"]*?(?<!\\)\\\\[bfnrt]')  # halved, it would hold a control character
_UNDECIDED = (
    "every backslash of the file is doubled, as by PostgreSQL's COPY, so its text may be altered; write it with "
    rf"`psql -At -c 'select ...'`, or spell a backslash that is meant as \u005c; {REMEDY}"
)


def _is_header(text: bytes) -> bool:
    columns = set(re.findall(rb"\w+", text.lower())) if _HEADER.fullmatch(text) else set()
    return b"org_id" in columns and not columns.isdisjoint(_IDS)


def refusal(head: list[Line | Unreadable], table: str | None) -> Unreadable | None:
    """The reject for a whole file that opens with these lines, if it holds tables in another form than JSON."""
    texts = [line.text for line in head if isinstance(line, Line)]
    if not texts or texts[0].lstrip().startswith(b"{"):
        return None
    if any(map(_PG_DUMP.match, texts)) or (table and _SQL.match(texts[0])):
        form = "SQL, or an archive of pg_dump"
    elif table and texts[0].startswith(b'"{""'):
        form = "JSON inside CSV"
    elif any(text.lstrip().startswith(b"{") for text in texts):
        return None
    elif _is_header(texts[0]) or (table and any(map(_DELIMITED.match, texts))):
        form = "CSV, or the text of COPY"
    else:
        return None
    return Unreadable(REASON, f"it is {form}, and facts are read as JSON Lines; {REMEDY}", Line(1, b""), table)


def _is_json(text: bytes) -> bool:
    try:
        parse(text)
    except (NotJson, RecursionError):
        return False
    return True


def _is_copied(text: bytes) -> bool | None:
    """Whether COPY wrote a line with backslashes. None if it is valid both ways, or neither."""
    if _SINGLE in text.replace(_DOUBLED, b"") or _WINDOWS_PATH.search(text):
        return False if _is_json(text) else None
    whole, halved = _is_json(text), _is_json(text.replace(_DOUBLED, _SINGLE))
    return None if whole == halved else halved


def _settled(lines: Iterable[Line | Unreadable], copied: bool | None) -> Iterator[Line | Unreadable]:
    for line in lines:
        if copied is False or isinstance(line, Unreadable) or _DOUBLED not in line.text:
            yield line
        elif copied and _is_copied(line.text) is not False:
            yield line._replace(text=line.text.replace(_DOUBLED, _SINGLE))
        else:
            yield Unreadable(REASON, _UNDECIDED, line) if not copied and _is_json(line.text) else line


def without_copy_escapes(lines: Iterator[Line | Unreadable]) -> Iterator[Line | Unreadable]:
    r"""In one line, `\\n` may be a line feed or a backslash and an n. Such lines wait for one that tells."""
    waiting: list[Line | Unreadable] = []
    size = 0
    for line in lines:
        waiting.append(line)
        if isinstance(line, Line) and (size or _SINGLE in line.text):
            if _SINGLE in line.text and (copied := _is_copied(line.text)) is not None:
                yield from _settled(waiting, copied)
                yield from _settled(lines, copied)
                return
            size += len(line.text)
        if not 0 < size < MAX_RECORD_BYTES:
            yield from _settled(waiting, None)
            waiting, size = [], 0
    yield from _settled(waiting, None)
