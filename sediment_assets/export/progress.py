"""Say how far an export has come."""

import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import TypeVar

Item = TypeVar("Item")


@dataclass
class Progress:
    what: str
    total: int
    done: int = 0

    def advance(self, rows: int) -> None:
        self.done += rows
        logging.getLogger("sediment").info("exporting %s: %d of %d rows", self.what, self.done, self.total)

    def over(self, rows: Iterable[Item]) -> Iterator[Item]:
        for row in rows:
            yield row
            self.advance(1)
