"""Turn a record into a row of its fact table, or into a reject."""

import json
import re
import uuid
from collections import Counter
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from sediment_assets.contracts.agent_facts import InferenceCall
from sediment_assets.contracts.codec import Row, row_maker
from sediment_assets.contracts.errors import InputError, describe
from sediment_assets.contracts.fact import Fact
from sediment_assets.contracts.facts import LOGGED, Reject
from sediment_assets.contracts.forge_facts import REASON_LIMIT
from sediment_assets.contracts.outcome_facts import PullRequestState
from sediment_assets.contracts.text import content_hash, fingerprint
from sediment_assets.ingest.readings import reading_columns
from sediment_assets.ingest.redaction import MARKER, NO_SECRETS, TooDeep, redact_echoes, redact_json, redact_text
from sediment_assets.ingest.shared_text import SharedText
from sediment_assets.sources.json_text import NotJson, parse
from sediment_assets.sources.records import Record, Unreadable

REDACTED_TEXT = ("applied_text", "observed_file_text", "proposed", "title", "body", "summary")
REDACTED_JSON = ("raw", "metadata", "commits")
MESSAGE_LISTS = ("input_messages", "output_messages")
_KEY_ENCODER = json.JSONEncoder(default=lambda value: value.hex() if type(value) is bytes else value.isoformat())
_URL_CREDENTIALS = re.compile(r"\b(https?://)[^/\s]*@", re.IGNORECASE)


def digest_of(values: Any) -> bytes:
    return content_hash(_KEY_ENCODER.encode(values))


def key_columns(fact: Fact) -> Row:
    """The hashes by which a second delivery is recognised."""
    natural, agreed = fact.natural_key(), fact.must_agree()
    return {
        "natural_key": None if natural is None else digest_of(natural),
        "agreement": None if agreed is None else digest_of([natural, agreed]),
    }


def _redact(values: Row, table: str) -> None:
    secrets = NO_SECRETS
    for name in values.keys() & REDACTED_JSON:
        values[name], secrets = redact_json(values[name])
    for name in values.keys() & REDACTED_TEXT:
        values[name] = values[name] and redact_text(values[name])
    if "clone_url" in values:
        values["clone_url"] = _URL_CREDENTIALS.sub(r"\1", values["clone_url"])
    if table == "ci_outcomes" and values["reason"]:
        reason = redact_echoes(redact_text(values["reason"]), secrets)
        values["reason"] = reason if len(reason) <= REASON_LIMIT else reason[: REASON_LIMIT - len(MARKER)] + MARKER


class Admission:
    """Checks the records of one file."""

    def __init__(self) -> None:
        self._orders: Counter[bytes] = Counter()

    def admit(self, record: Record, shared: SharedText) -> Row | Unreadable:
        try:
            return self._row(record, shared)
        except ValidationError as error:
            reason, detail = "invalid_record", describe(error)
            detail = f"in a message, {detail}" if error.title == "InferenceMessage" else detail
        except (TooDeep, RecursionError):
            reason, detail = "too_deep", str(TooDeep())
        except InputError as error:
            reason, detail = "invalid_json" if isinstance(error, NotJson) else "invalid_record", str(error)
        return Unreadable(reason, detail, record.line, record.table)

    def _row(self, record: Record, shared: SharedText) -> Row:
        shape = LOGGED[record.table]
        given: Row = {shape.id_field: "unset"} | record.fields
        hashes: Row = {}
        if issubclass(shape, InferenceCall):
            lists = [name for name in MESSAGE_LISTS if isinstance(given.get(name), list)]
            fact: Fact = shape.model_validate(given | {name: [] for name in lists} | {"raw": {}})
            texts = shared.of_call(given["input_messages"], given["output_messages"], given.get("raw", b"{}"))
            hashes = dict(zip((*MESSAGE_LISTS, "raw"), texts, strict=True))
            hashes["source_lines"] = getattr(fact, "source_lines", record.source_lines)
        else:
            fact = shape.model_validate(given)
        values = fact.model_dump() if isinstance(fact, PullRequestState) else vars(fact).copy()
        _redact(values, record.table)
        row = row_maker(shape)(values) | hashes
        if shape.id_field not in record.fields:
            row[shape.id_field] = self._content_id(record, row)
        return row | key_columns(fact) | reading_columns(record)

    def _content_id(self, record: Record, row: Row) -> str:
        """An id that a second reading of the file gives again, so it leaves out a time that was filled in."""
        filled_in = {LOGGED[record.table].clock_field, "source_revision"} - record.fields.keys()
        digest = digest_of([record.table, [value for name, value in row.items() if name not in filled_in]])
        if record.table == "quarantine_records":  # the same order after a release is a new order
            self._orders[digest] += 1
            digest = digest_of([digest, self._orders[digest]])
        return str(uuid.UUID(bytes=digest, version=5))


def reject_row(file: str, bad: Unreadable) -> Row:
    """A row of `rejects`. Its record is redacted as far as it can be read."""
    text = bad.line.text.decode(errors="backslashreplace").rstrip("\r\n")
    with suppress(InputError, RecursionError):
        text = json.dumps(redact_echoes(*redact_json(parse(bad.line.text))))
        return _reject(file, bad, text)
    # JSON that cannot be parsed still holds its text escaped, which would hide credentials from the rules.
    readable = redact_text(re.sub(r'\\+(["nt])', lambda found: {"n": "\n", "t": "\t"}.get(found[1], '"'), text))
    redacted = redact_text(text)
    return _reject(file, bad, readable if readable.count(MARKER) > redacted.count(MARKER) else redacted)


def _reject(file: str, bad: Unreadable, text: str) -> Row:
    record = _URL_CREDENTIALS.sub(r"\1", text)
    place = {"file": file, "line": bad.line.number, "table": bad.table, "reason": bad.reason, "record": record}
    return row_maker(Reject)(place | {"reject_id": fingerprint(place), "detail": redact_text(bad.detail)})
