"""Rows of Sediment 0.6.1's tables, as `row_to_json` spells them. They hold JSON, and any free text, as JSON text."""

import re
from typing import Any

from sediment_assets.facts.catalog import SEED_FACTS
from sediment_assets.facts.records import Line, Record, Unreadable
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.json_text import NotJson, elements, parse

REMEDY = "to move in from Sediment 0.6.1, run `sediment ingest postgresql://HOST/DATABASE`"
LOG, LOG_TABLE, REVISION = "quarantine_records", "fact_quarantine", "quarantine_revision"
TABLES = {LOG: LOG_TABLE} | {table: table for table in SEED_FACTS}
"""Each of our tables that Sediment has, with its name there."""
_MESSAGES = ("input_messages", "output_messages")
_CI_TEXT = ("workflow_name", "run_url", "provider_result", "error_type", "source_event_type", "source_spec_version")
_ENCODED = {*_MESSAGES, *_CI_TEXT, "raw", "applied_text", "observed_file_text", "proposed", "clone_url", "reason"}
_JSON_STRING = re.compile(r'"(?:[^"\\]++|\\.)*+"')


class TableRow(Record):
    """A record that was a row of Sediment's."""


def _is_quoted(value: Any) -> bool:
    return isinstance(value, str) and bool(_JSON_STRING.fullmatch(value))


def is_table_row(table: str, fields: Row) -> bool:
    """Whether a record has what no canonical fact has. In the other tables, a row and its fact are the same."""
    if table == LOG:
        return REVISION in fields
    if table == "inference_calls":  # whose payload is still unparsed
        return bool(fields.get("raw", b"").startswith(b'"'))
    return table in TABLES and (isinstance(fields.get("raw"), str) or _is_quoted(fields.get("clone_url")))


def _decoded(table: str, name: str, text: str) -> Any:
    if table == LOG and not _is_quoted(text):  # an order is worth more than the spelling of its reason
        return text
    encoded = text.encode(errors="surrogatepass")
    if table != "inference_calls":
        return parse(encoded)
    return elements(encoded) if name in _MESSAGES else encoded


def as_fact(table: str, line: Line) -> TableRow | Unreadable:
    fields = parse(line.text)
    for name in sorted(fields.keys() & _ENCODED):
        try:
            if isinstance(fields[name], str):
                fields[name] = _decoded(table, name, fields[name])
            elif fields[name] is not None:
                raise NotJson("it is not text")
        except NotJson as error:
            detail = f"{name}: in a row of Sediment's table, it must be JSON text ({error}); {REMEDY}"
            return Unreadable("invalid_record", detail, line, table)
        except RecursionError:
            return Unreadable("too_deep", f"{name}: is nested too deeply", line, table)
    if table == LOG:
        fields["source_revision"] = fields[REVISION]
    return TableRow(table, fields, line)
