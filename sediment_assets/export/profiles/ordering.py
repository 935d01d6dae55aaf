"""Put a row of each JSON shape first.

`datasets` takes a JSON Lines file's columns from its first 10 MiB, and fails on a shape that comes later.
"""

import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any

from sediment_assets.export.profiles.labels import TOKENS
from sediment_assets.export.profiles.reshaping import without
from sediment_assets.shapes.codec import Row

FIRST_CHUNK = 10 * 2**20
Place = tuple[str | int, ...]


class _Shapes:
    """The shortest row that shows each shape at each place. Where shapes differ, `datasets` looks no deeper."""

    def __init__(self) -> None:
        self._shown: defaultdict[Place, dict[Any, tuple[int, int]]] = defaultdict(dict)

    def _is_mixed(self, place: Place) -> bool:
        shapes = self._shown.get(place, {})
        return bool(place) and len(shapes) > 1 and not all(shape in (str, int, float, bool) for shape in shapes)

    def add(self, value: Any, size: int, row: int, place: Place = ()) -> None:
        if value is None:
            return
        shape, shown = frozenset(value) if isinstance(value, dict) else type(value), self._shown[place]
        if shape in shown or not self._is_mixed(place):
            shown[shape] = min(shown.get(shape, (size, row)), (size, row))
        if isinstance(value, dict | list) and not self._is_mixed(place):
            for step, item in value.items() if isinstance(value, dict) else ((0, item) for item in value):
                self.add(item, size, row, (*place, step))

    def examples(self) -> list[int]:
        """The rows that must come first, from the shortest."""
        reached = (place for place in self._shown if not any(self._is_mixed(place[:end]) for end in range(len(place))))
        return [row for _, row in sorted({example for place in reached for example in self._shown[place].values()})]


def shapes_first(rows: list[Row], line_of: Callable[[Row], bytes]) -> list[Row]:
    """The rows of one file. If it is longer than a chunk, an example of each shape is moved to its start."""
    if sum(len(line_of(row)) for row in rows) <= FIRST_CHUNK:
        return rows
    shapes = _Shapes()
    for number, line in enumerate(map(line_of, rows)):
        shapes.add(without(json.loads(line), *TOKENS), len(line), number)
    return [rows[number] for number in dict.fromkeys([*shapes.examples(), *range(len(rows))])]
