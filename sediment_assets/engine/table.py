"""The decorator that declares a table. Its asset, schema, reference page and export all follow from that."""

import inspect
import traceback
import warnings
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from types import NoneType, UnionType
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import polars as pl

from sediment_assets.chat.strict import Mapper
from sediment_assets.errors import InputError
from sediment_assets.frames import Derived, derived, skipped
from sediment_assets.shapes.conform import Origin, conform
from sediment_assets.shapes.shape import Shape
from sediment_assets.shapes.validity import faults_by_row

Function = Callable[..., Derived | pl.DataFrame]
Check = Callable[..., Iterable[str]]
"""Takes a table's rows, and then inputs as a table does. Gives a line for each fault, with ids and never text."""
Provider = Callable[[str, Any], Any]
"""Gives the value of a parameter, by its name and type."""
Blocks = Iterable[pl.DataFrame]
"""The rows of another step, a block at a time and in any order. They can be gone through again."""
OURS = "sediment_assets."
BREAKS_SCHEMA = {"breaks_schema": "A field of the row has a value that the table's shape does not allow."}


class UndeclaredSkipWarning(UserWarning):
    """A table skipped an input for a reason that its declaration does not explain."""


class Doubt(str):
    """The meaning of a skip that keeps no row out, and so explains no missing call."""


class Otherwise(NamedTuple):
    """Why a table lacks a call that no skip names."""

    reason: str
    meaning: str
    among: str | None = None
    """It holds only for the calls in this step. The others are traced there."""


class Via(NamedTuple):
    """Slices an input by the rows of a step or fact table that has the scope's column."""

    links: str
    on: Sequence[str] | Mapping[str, str]
    """The columns that must be equal: those that both have, or for each of the input's, that of the links."""

    @property
    def columns(self) -> dict[str, str]:
        return dict(self.on) if isinstance(self.on, Mapping) else {name: name for name in self.on}


def parameters(function: Callable[..., Any]) -> dict[str, Any]:
    """The type of each positional parameter, without `| None`. One with no annotation is a frame."""
    hints = get_type_hints(function.func if isinstance(function, partial) else function, include_extras=True)
    found = {}
    for name, parameter in inspect.signature(function).parameters.items():
        if parameter.kind is not parameter.KEYWORD_ONLY:
            hint = pl.DataFrame if hints.get(name, Blocks) == Blocks else hints[name]
            found[name] = (
                next(t for t in get_args(hint) if t is not NoneType) if get_origin(hint) is UnionType else hint
            )
    return found


@contextmanager
def blaming(subject: str, module: str) -> Iterator[None]:
    """Turn an error in a user's module into one line that names its place. One in our code is a bug, and passes."""
    try:
        yield
    except Exception as error:
        if module.startswith(OURS) or isinstance(error, InputError):
            raise
        own = ((f, line) for f, line in traceback.walk_tb(error.__traceback__) if f.f_globals.get("__name__") == module)
        places = [f" at {file}:{line}" for f, line in own if (file := f.f_code.co_filename).endswith(".py")]
        cause = str(error).partition("\n")[0]
        raise InputError(f"{subject} failed{''.join(places[-1:])}: {type(error).__name__}: {cause}") from error


def apply(function: Callable[..., Any], provide: Provider, *given: Any) -> Any:
    """Call a function with these first arguments, and with what its other parameters ask for."""
    return function(*given, *(provide(*asked) for asked in [*parameters(function).items()][len(given) :]))


@dataclass(frozen=True, eq=False)
class Table:
    """A pure function and its declaration. A frame parameter names a fact table or a table; any other goes by type."""

    name: str
    description: str
    function: Function
    shape: type[Shape]
    scope: str
    """What a row depends on: the inputs of one `session`, of one `repository`, of one value of a column, or `org`."""
    whole: Collection[str] = ()
    """Inputs that have the scope's column and are still read whole."""
    via: Mapping[str, Via] = field(default_factory=dict)
    """Inputs of which a block reads the rows that its links name."""
    order: Sequence[str | pl.Expr] = ()
    """What sorts the rows of all blocks as they would be without blocks. By default the scope's column."""
    skips: Mapping[str, str] = field(default_factory=dict)
    """The meaning of each reason for which it leaves an input out."""
    otherwise: Sequence[Otherwise] = ()
    """For `why`, which by itself follows the skips of the table, of its first input, and so on."""
    shared_skips: Callable[..., pl.DataFrame] | None = None
    """For `why`. Takes its skips, and then inputs, and gives them again for the calls that they hit but do not name."""
    checks: Sequence[Check] = ()
    """A fault keeps the build from being published."""
    warnings: Sequence[Check] = ()
    needs: Sequence[Check] = ()
    """For `import`. Each names what a training set lacks to be trained on, and the first that does is told."""
    group: Literal["private", "derived", "training"] = "derived"
    mapper: type[Mapper] | None = None
    """Turns its column of message hashes into chat messages, when rows are written."""
    complete: Callable[..., pl.DataFrame] | None = None
    """Takes its rows, and then inputs, and adds the columns that its function leaves out."""
    screen: Callable[..., Derived] | None = None
    """Takes all its rows, and then inputs, and keeps those that are fit to be published."""

    def __call__(self, *inputs: Any, **named: Any) -> Derived:
        result = self.function(*inputs, **named)
        if not isinstance(result, Derived | pl.DataFrame | pl.LazyFrame):
            raise InputError(f"the table {self.name} gave a {type(result).__name__}; return a Polars frame")
        return result if isinstance(result, Derived) else Derived(result.lazy().collect())

    def twin(
        self, name: str, description: str, shape: type[Shape] | None = None, needs: Sequence[Check] = (), **options: Any
    ) -> "Table":
        """Another table from the same function, with other keyword arguments and perhaps further needs."""
        function, shape, needs = partial(self.function, **options), shape or self.shape, [*self.needs, *needs]
        return replace(self, name=name, description=description, function=function, shape=shape, needs=needs)

    @property
    def module(self) -> str:
        return (self.function.func if isinstance(self.function, partial) else self.function).__module__

    @property
    def steps(self) -> list["Table"]:
        """Itself, and any private steps that come with it."""
        return [self]

    @property
    def published(self) -> bool:
        return self.group != "private"

    @property
    def scope_column(self) -> str:
        """An input that has this column is sliced by it, and any other is read whole."""
        return {"session": "session_id"}.get(self.scope, self.scope)

    @property
    def reasons(self) -> dict[str, str]:
        return dict(self.skips) | (BREAKS_SCHEMA if self.published else {})

    @cached_property
    def inputs(self) -> dict[str, Any]:
        later = ([*parameters(function).items()][1:] for function in (self.complete, self.screen) if function)
        return parameters(self.function) | dict(chain.from_iterable(later))

    @cached_property
    def streamed(self) -> set[str]:
        """The inputs that it takes as `Blocks`. Then its checks and its screen must too."""
        parts = (self.function, self.complete, self.screen, *self.checks)
        functions = (part.func if isinstance(part, partial) else part for part in parts if part)
        return {name for function in functions for name, hint in get_type_hints(function).items() if hint == Blocks}

    def in_order(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of its blocks as one table."""
        order = self.order or [name for name in [self.scope_column] if name in rows]
        return rows.sort(order, maintain_order=True) if order and rows.height else rows

    def in_shape(self, rows: pl.DataFrame, origin: Origin) -> pl.DataFrame:
        """With exactly the shape's columns, and still with hashes in the place of messages."""
        try:
            return conform(rows, self.shape, origin, {"prompt", "messages"} & {*rows.columns} if self.mapper else ())
        except KeyError as error:
            raise InputError(f"the table {self.name} gave no column {error}, which its shape has") from None

    def run(self, provide: Provider, org_id: str, *, upstream: bool) -> Derived:
        """A private step gives its shape. A table keeps its further columns, for the steps that read it.

        Under our rules a table has no row that breaks its shape or fails its screen.
        """
        inputs = [provide(*asked) for asked in parameters(self.function).items()]
        with blaming(f"the table {self.name}", self.module):
            rows, skips = self(*inputs)
            rows = apply(self.complete, provide, rows) if self.complete else rows
            shaped = self.in_shape(rows, Origin(org_id, 0, "0" * 64))
        del inputs  # the screen may need the memory
        if not self.published:
            rows = shaped
        elif not upstream:
            faults = pl.Series(faults_by_row(shaped, self.shape), dtype=pl.String)
            invalid = skipped(rows.with_columns(detail=faults).drop_nulls("detail"), "row", "breaks_schema")
            rows = rows.filter(faults.is_null())
            rows, unfit = apply(self.screen, provide, rows) if self.screen else Derived(rows)
            rows, skips = derived(rows, skips, invalid, unfit)
        for reason in sorted({*skips["reason"].unique()} - self.reasons.keys()):
            warnings.warn(f"{self.name} does not declare the skip {reason}", UndeclaredSkipWarning, stacklevel=1)
        return Derived(rows, skips)


def table(shape: type[Shape], *, scope: str, **declared: Any) -> Callable[[Function], Table]:
    """Declare a function as the table of its name. `declared` are further fields of `Table`."""

    def declare(function: Function) -> Table:
        description = inspect.getdoc(function) or inspect.getdoc(shape) or ""
        return Table(function.__name__, description, function, shape, scope, **declared)

    return declare


step = partial(table, group="private")
"""Declare a table that is only staged, for others to read."""
