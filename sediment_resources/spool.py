"""Look texts up by hash. A piece of the table is unpacked into a scratch file when a text in it is first asked for."""

import os
import tempfile
from threading import Lock

import numpy as np
import polars as pl

from sediment_resources.index import Numbers
from sediment_resources.lookup import Lookup

SCRATCH_BYTES = 2**31
"""Past this the scratch file starts anew. Memory holds 8 bytes for each text in it."""


class Spool:
    def __init__(self, rows: Lookup) -> None:
        """Of a table of `hash` and `text`."""
        self._rows, self._lock = rows, Lock()
        self._file = tempfile.TemporaryFile()  # noqa: SIM115  It has no name, and goes with this object.
        self._offsets: dict[int, Numbers] = {}

    def texts(self, hashes: pl.Series) -> dict[bytes, str]:
        wanted = hashes.drop_nulls().unique().sort()
        which, rows = self._rows.index(pl.col("hash")).rows(wanted)
        pieces, digests, found = self._rows.piece_of(rows), wanted.to_list(), {}
        order = pieces.argsort()
        with self._lock:
            for same in filter(len, np.split(order, np.flatnonzero(np.diff(pieces[order])) + 1)):
                piece, file = int(pieces[same[0]]), self._file.fileno()
                offsets, inside = self._unpacked(piece), rows[same] - self._rows.pieces[piece]
                for place, start, end in np.stack([which[same], offsets[inside], offsets[inside + 1]], 1).tolist():
                    stored, digest = os.pread(file, end - start, start), digests[place]
                    if stored.startswith(digest):  # the index knows only a part of it
                        found[digest] = stored[len(digest) :].decode()
        return {digest: found[digest] for digest in digests if digest in found}

    def _unpacked(self, piece: int) -> Numbers:
        """Where each of its rows starts in the scratch file, as the hash and then the text."""
        if piece not in self._offsets:
            if self._file.tell() > SCRATCH_BYTES:
                self._offsets.clear()
                self._file.truncate(self._file.seek(0))
            rows = self._rows.read(np.array([piece])).select("hash", pl.col("text").cast(pl.Binary)).collect()
            sizes = rows.select(pl.sum_horizontal(pl.all().bin.size())).to_series()
            offsets = self._file.tell() + np.cumsum(np.append(0, sizes.to_numpy()), dtype=np.int64)
            for part in rows.iter_slices():
                self._file.writelines(digest + text for digest, text in part.iter_rows())
            self._file.flush()
            self._offsets[piece] = offsets
        return self._offsets[piece]
