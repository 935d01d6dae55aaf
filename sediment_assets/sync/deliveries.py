"""A delivery: what a reader made of one transcript, without its secrets, as compressed JSON Lines.

A header comes first. Each distinct message has a numbered line, and a call lists its messages as runs of numbers.
"""

import gzip
import json
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

import msgspec

from sediment_assets.errors import InputError
from sediment_assets.facts.admission import MESSAGE_LISTS
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.readings import EDITION, rank_of
from sediment_assets.facts.records import Line, Reading, Record, Source, Unreadable
from sediment_assets.facts.redaction import Redaction
from sediment_assets.facts.shared_text import SharedText
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import MARKER, without
from sediment_assets.sources.json_objects import read_objects

FORMAT = 1
CALLS = "inference_calls"
TABLES = (
    *(CALLS, "tool_definitions", "tool_offers", "session_origins", "session_repositories"),
    *("developer_decisions", "edit_observations", "rejected_edits", "retry_linkages"),
)
"""A laptop tells of its sessions. It cannot order a release, name a clone on the server, or report a test run."""
MAX_MESSAGES = 2**20
MAX_BYTES = 2**31
Json = dict[str, Any]
Small = Annotated[int, msgspec.Meta(ge=0, lt=2**31)]


class Header(msgspec.Struct):
    sediment_delivery: int
    edition: Annotated[int, msgspec.Meta(ge=1, lt=2**15)]
    transcript: str


class Sent(msgspec.Struct):
    table: str
    fields: Json
    source_lines: Small | None = None
    marks: tuple[str, ...] = ()


def as_json(value: Any) -> str:
    return json.dumps(value, default=datetime.isoformat)


def _without_secrets(value: Any) -> Any:
    """It is searched as one text, since a key may span several strings."""
    return json.loads(without(as_json(value), secrets))


def _message(text: str) -> Json:
    """Results find their calls by the parts' ids, which stay."""
    message, parts = json.loads(without(text, secrets)), json.loads(text)["parts"]
    for part, original in zip(message["parts"], parts, strict=True):
        part |= {"id": original["id"]} if "id" in original else {}
    return dict(message)


class Parcel:
    """A delivery being packed."""

    def __init__(self, transcript: str) -> None:
        self.calls = self.records = 0
        self._lines = [msgspec.structs.asdict(Header(FORMAT, EDITION, Path(transcript).name))]
        self._shared, self._numbers = SharedText(), dict[bytes, int]()

    def _runs(self, hashes: list[bytes]) -> list[list[int]]:
        runs: list[list[int]] = []
        for digest in hashes:
            if digest not in self._numbers:
                message = _message(self._shared.select("messages", [digest])[0]["text"])
                self._lines.append({"number": len(self._numbers), "message": message})
                self._numbers[digest] = len(self._numbers)
            if not (runs and runs[-1][1] == self._numbers[digest]):
                runs.append([self._numbers[digest]] * 2)
            runs[-1][1] += 1
        return runs

    def _sent(self, record: Record) -> Sent:
        """Redacted as on the way into a lakehouse, and then as on the way out."""
        fields, kept = dict(record.fields), {}
        if record.table == CALLS:
            inputs, outputs = map(fields.pop, MESSAGE_LISTS)
            *lists, raw = self._shared.of_call(inputs, outputs, fields.get("raw", b"{}"))
            fields["raw"] = json.loads("".join(row["text"] for row in self._shared.select("raw_fragments", raw)))
            kept = dict(zip(MESSAGE_LISTS, map(self._runs, lists), strict=True))
        kept |= {name: fields.pop(name) for name in list(fields) if name.endswith("_id")}
        fields, marks = _without_secrets([Redaction().json(fields)[0], record.marks])
        return Sent(record.table, fields | kept, record.source_lines, marks)

    def add(self, reading: Record | Unreadable) -> Unreadable | None:
        """Gives what could not be read. Only its place and cause go: its text stays in the transcript."""
        if isinstance(reading, Record):
            try:
                self._lines.append(msgspec.structs.asdict(self._sent(reading)))
                self.calls, self.records = self.calls + (reading.table == CALLS), self.records + 1
                return None
            except (InputError, ValueError, LookupError, TypeError, RecursionError) as error:
                cause = str(error) if isinstance(error, InputError) else "it is no valid fact"
                reading = Unreadable("invalid_record", cause, reading.line, reading.table)
        detail = without(reading.detail, secrets)
        self._lines.append({"unreadable": reading.reason, "detail": detail, "line": reading.line.number})
        self.records += 1
        return reading._replace(detail=detail)

    def sealed(self) -> tuple[bytes, int]:
        """The delivery, and how many secrets it lacks."""
        text = "".join(f"{as_json(line)}\n" for line in self._lines)
        return gzip.compress(text.encode(), 6, mtime=0), text.count(MARKER)


class _Unpacking:
    def __init__(self, header: Header) -> None:
        self._header, self._messages = header, dict[int, bytes]()

    def _listed(self, runs: Any) -> list[bytes]:
        ranges = [range(*run) for run in msgspec.convert(runs, list[tuple[Small, Small]])]
        if sum(map(len, ranges)) > MAX_MESSAGES:
            raise ValueError(f"a call has more than {MAX_MESSAGES} messages")
        return [self._messages[number] for numbers in ranges for number in numbers]

    def _record(self, sent: Sent, line: Line) -> Record:
        fields, lines = sent.fields, sent.source_lines if sent.table == CALLS else None
        if sent.table not in TABLES or "org_id" in fields:  # the mark of a canonical fact, which is redacted less
            raise ValueError("it holds only what a reader makes of a session")
        if sent.table == CALLS:
            fields |= {name: self._listed(fields[name]) for name in MESSAGE_LISTS}
            fields["raw"] = json.dumps(fields["raw"]).encode()
        record = Record(sent.table, fields, line, lines, sent.marks, self._header.edition)
        if rank_of(record) is not None:
            msgspec.convert(fields[LOGGED[sent.table].id_field], str)
        return record

    def take(self, value: Json, line: Line) -> Iterator[Reading]:
        match value:
            case {"number": int(number), "message": message}:
                self._messages[number] = json.dumps(message).encode()
            case {"unreadable": str(reason), "detail": str(detail), "line": int(number)}:
                where = f"line {number} of {self._header.transcript}, which stayed with its sender"
                yield Unreadable("unreadable_transcript", f"{where}: {reason}: {detail}", line)
            case _:
                yield self._record(msgspec.convert(value, Sent), line)


def _refusal(cause: str, number: int = 1) -> Unreadable:
    return Unreadable("unreadable_file", cause, Line(number, b""))


def _bounded(lines: Iterator[Line | Unreadable]) -> Iterator[Line | Unreadable]:
    size = 0
    for line in lines:
        if isinstance(line, Line) and (size := size + len(line.text)) > MAX_BYTES:
            yield _refusal(f"it holds more than {MAX_BYTES >> 30} GiB", line.number)
            return
        yield line


def unpack(source: Source) -> Iterator[Reading]:
    first = next(source.lines, None)
    try:
        header = msgspec.json.decode(first.text if isinstance(first, Line) else b"", type=Header)
    except (ValueError, RecursionError):
        yield _refusal("it is no delivery of `sediment sync`")
        return
    if header.sediment_delivery != FORMAT:
        yield _refusal(f"it has format {header.sediment_delivery}, and not {FORMAT}; upgrade sediment-lakehouse")
        return
    yield from read_objects(Source(source.name, _bounded(source.lines)), "delivery", _Unpacking(header).take)
