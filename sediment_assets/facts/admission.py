"""Turn a record into a row of its fact table, or say why it cannot be one."""

import json
import re
import uuid
from collections import Counter
from typing import Any

from pydantic import ValidationError

from sediment_assets.errors import InputError, describe
from sediment_assets.facts.agent import CallContinuation, InferenceCall
from sediment_assets.facts.catalog import LOGGED
from sediment_assets.facts.fact import Fact
from sediment_assets.facts.forge import REASON_LIMIT
from sediment_assets.facts.outcome import PullRequestState
from sediment_assets.facts.readings import reading_columns
from sediment_assets.facts.records import Record, Unreadable
from sediment_assets.facts.redaction import NO_SECRETS, Redaction, TooDeep
from sediment_assets.facts.shared_text import SharedText
from sediment_assets.facts.suites import CommitVerification, SuiteRun
from sediment_assets.redaction.spans import MARKER
from sediment_assets.shapes.codec import Row, row_maker
from sediment_assets.shapes.json_text import NotJson
from sediment_assets.shapes.text import content_hash

REDACTED_TEXT = ("applied_text", "observed_file_text", "proposed", "title", "body", "summary")
REDACTED_JSON = ("raw", "metadata", "commits")
_CALLS = (InferenceCall, CallContinuation)
_NESTED = (PullRequestState, SuiteRun, CommitVerification)
MESSAGE_LISTS = ("input_messages", "output_messages")
_KEY_ENCODER = json.JSONEncoder(default=lambda value: value.hex() if type(value) is bytes else value.isoformat())
_URL_CREDENTIALS = re.compile(r"\b(https?://)[^/\s]*@|(://[^/\s:@]*):[^/\s]*(?=@)", re.IGNORECASE)


def digest_of(values: Any) -> bytes:
    return content_hash(_KEY_ENCODER.encode(values))


def key_columns(fact: Fact) -> Row:
    """The hashes by which a second delivery is recognised."""
    natural, agreed = fact.natural_key(), fact.must_agree()
    return {
        "natural_key": None if natural is None else digest_of(natural),
        "agreement": None if agreed is None else digest_of([natural, agreed]),
    }


def _redact(values: Row, table: str, redaction: Redaction) -> None:
    secrets = NO_SECRETS
    for name in values.keys() & REDACTED_JSON:
        values[name], secrets = redaction.json(values[name])
    for name in values.keys() & REDACTED_TEXT:
        values[name] = values[name] and redaction.text(values[name])
    if "clone_url" in values:
        values["clone_url"] = _URL_CREDENTIALS.sub(r"\1\2", values["clone_url"])
    if table == "ci_outcomes" and values["reason"]:
        reason = redaction._replace(echoes=secrets).text(values["reason"])
        values["reason"] = reason if len(reason) <= REASON_LIMIT else reason[: REASON_LIMIT - len(MARKER)] + MARKER


class Admission:
    """Checks the records of one file."""

    def __init__(self) -> None:
        self._orders: Counter[bytes] = Counter()

    def admit(self, record: Record, shared: SharedText, canonical: bool = False) -> Row | Unreadable:
        try:
            return self._row(record, shared, canonical)
        except ValidationError as error:
            reason, detail = "invalid_record", describe(error)
            detail = f"in a message, {detail}" if error.title == "InferenceMessage" else detail
        except (TooDeep, RecursionError):
            reason, detail = "too_deep", str(TooDeep())
        except InputError as error:
            reason, detail = "invalid_json" if isinstance(error, NotJson) else "invalid_record", str(error)
        return Unreadable(reason, detail, record.line, record.table)

    def _row(self, record: Record, shared: SharedText, canonical: bool) -> Row:
        shape = LOGGED[record.table]
        given: Row = {shape.id_field: "unset"} | record.fields
        hashes: Row = {}
        if shape in _CALLS:
            lists = [name for name in MESSAGE_LISTS if isinstance(given.get(name), list)]
            fact: Fact = shape.model_validate(given | {name: [] for name in lists} | {"raw": {}})
            inputs, outputs = (given[name] for name in MESSAGE_LISTS)
            texts = shared.of_call(inputs, outputs, given.get("raw", b"{}"), basic=canonical)
            hashes = dict(zip((*MESSAGE_LISTS, "raw"), texts, strict=True))
            hashes["source_lines"] = vars(fact).get("source_lines", record.source_lines)
        else:
            fact = shape.model_validate(given)
        values = fact.model_dump() if shape in _NESTED else vars(fact).copy()
        _redact(values, record.table, Redaction(basic=canonical))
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
