"""Hand each object of a file to a reader, and keep aside those that it cannot take."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

import msgspec

from sediment_assets.facts.records import MAX_DEPTH, Ignored, Line, Reading, Source, Unreadable
from sediment_assets.shapes.json_text import NotJson, values


def unparsed(error: NotJson | RecursionError, line: Line, name: str, settled: bool) -> Unreadable | Ignored:
    """What becomes of a line that is no JSON. The last one of a file that may be growing waits for the next read."""
    if isinstance(error, RecursionError):
        return Unreadable("too_deep", f"nested more than {MAX_DEPTH} levels deep", line)
    if settled or line.text.endswith(b"\n"):
        return Unreadable("invalid_json", str(error), line)
    return Ignored(f"{name} line still being written")


def _cause(error: Exception) -> str:
    if isinstance(error, KeyError):
        return f"it lacks {error.args[0]}"
    return str(error) if isinstance(error, ValueError | OverflowError) else f"a field has the wrong type ({error})"


def read_objects(
    source: Source,
    name: str,
    take: Callable[[dict[str, Any], Line], Iterable[Reading]],
    decode: Callable[[bytes], Iterable[Any]] = values,
) -> Iterator[Reading]:
    """What `take` makes of each object. One that makes it fail, as by lacking a key, is kept aside."""
    for line in source.lines:
        if isinstance(line, Unreadable):
            yield line
            continue
        try:
            for value in decode(line.text):
                yield from take(msgspec.convert(value, dict), line)
        except (NotJson, RecursionError) as error:
            yield unparsed(error, line, name, source.settled)
        except (ValueError, OverflowError, LookupError, TypeError, AttributeError) as error:
            yield Unreadable("invalid_record", f"not a valid {name} record: {_cause(error)}", line)
