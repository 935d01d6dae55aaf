"""Turn the files of a bundle into frames, whose rows know their line."""

from collections.abc import Iterator
from itertools import islice
from typing import IO

import msgspec
import polars as pl
import pyarrow as pa

from sediment_assets.errors import InputError
from sediment_assets.export.bundle.decoding import Decoder, record_text, strict_json, strict_members
from sediment_assets.export.bundle.encoding import Checksum
from sediment_assets.export.bundle.shapes import BundleManifest
from sediment_assets.export.bundle.texts import BundleTexts
from sediment_assets.facts.agent import InferenceCall
from sediment_assets.shapes.codec import Row, row_maker
from sediment_assets.shapes.json_text import elements
from sediment_assets.shapes.kinds import schema_of
from sediment_assets.shapes.shape import Shape

MAX_LINE_BYTES = 2**29
BATCH = 1000
_SHARED = {"input_messages": b"[]", "output_messages": b"[]", "raw": b"{}"}


def whole(line: bytes) -> bytes:
    if len(line) > MAX_LINE_BYTES:
        raise InputError(f"longer than the limit of {MAX_LINE_BYTES >> 20} MiB")
    return line


class Reader:
    def __init__(self, manifest: BundleManifest) -> None:
        self.manifest, self.texts = manifest, BundleTexts()
        self._decoder = Decoder(manifest.origin, self.texts.keep_message)

    def frame(self, table: str, shape: type[Shape], stream: IO[bytes]) -> pl.DataFrame:
        """A table's rows, with the `file` and `row` of each. The file is read once, so it cannot change unnoticed."""
        empty = (schema_of(shape) | ({"raw": pl.List(pl.Binary)} if shape is InferenceCall else {})).to_frame()
        checksum, schema = Checksum(table), empty.to_arrow().schema
        rows, batches = self._rows(shape, stream, checksum), [empty]
        while batch := list(islice(rows, BATCH)):
            batches.append(pl.DataFrame(pa.Table.from_pylist(batch, schema)))
        stated = dict(self.manifest.files[table]) | {"counts": self.manifest.counts[table]}
        for name, found in (dict(checksum.metadata) | {"counts": checksum.rows}).items():
            if found != stated[name]:
                raise InputError(f"{checksum.path}: {name} is {found}, but the manifest says {stated[name]}")
        return pl.concat(batches, rechunk=True).with_row_index("row", 1).with_columns(file=pl.lit(checksum.path))

    def _rows(self, shape: type[Shape], stream: IO[bytes], checksum: Checksum) -> Iterator[Row]:
        while line := stream.readline(MAX_LINE_BYTES + 1):
            try:
                text = record_text(whole(checksum.add(line)))
                row = self._call(text.encode()) if shape is InferenceCall else self._row(shape, strict_json(text))
            except UnicodeEncodeError:
                raise InputError(f"{checksum.path}, row {checksum.rows}: a lone surrogate is out of place") from None
            except RecursionError:
                raise InputError(f"{checksum.path}, row {checksum.rows}: nested too deeply") from None
            except ValueError as error:
                raise InputError(f"{checksum.path}, row {checksum.rows}: {error}") from None
            yield row

    def _row(self, shape: type[Shape], record: object) -> Row:
        if not isinstance(record, dict):
            raise InputError("a record must be an object")
        row = row_maker(shape)(self._decoder.plain(shape, record))
        msgspec.msgpack.encode(row)  # fails, as a frame would, on text that is not Unicode
        return row

    def _call(self, text: bytes) -> Row:
        """A call's history is not parsed with it, since most of it has been met before."""
        named = strict_members(text)
        row = self._row(InferenceCall, {name: strict_json(_SHARED.get(name, value)) for name, value in named.items()})
        inputs, outputs = elements(named["input_messages"]), elements(named["output_messages"])
        if inputs is None or outputs is None:
            raise InputError("input_messages and output_messages must be lists")
        return row | dict(zip(_SHARED, self.texts.of_call(inputs, outputs, named["raw"]), strict=True))
