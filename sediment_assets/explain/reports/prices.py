"""The operator's file of model prices."""

import hashlib
import json
import re
from datetime import UTC, datetime
from decimal import Context, Decimal
from itertools import pairwise
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, ValidationError, model_validator

from sediment_assets.errors import InputError, describe
from sediment_assets.shapes.scalars import INTEGER, Id, Time
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import canonical

MAX_MANIFEST_BYTES = 2**24
_EARLIEST, _LATEST = (moment.replace(tzinfo=UTC) for moment in (datetime.min, datetime.max))


def _written_as(pattern: str, expected: str) -> BeforeValidator:
    def check(value: Any) -> str:
        if not (isinstance(value, str) and re.fullmatch(pattern, value, re.ASCII)):
            raise ValueError(f"must be {expected}")
        return value

    return BeforeValidator(check)


def plainly(number: Decimal, digits: int) -> str:
    """Rounded half to even, without an exponent or trailing zeros."""
    return f"{number.copy_abs().normalize(Context(prec=digits)):f}"


Amount = Annotated[
    str,
    Field(max_length=100),
    _written_as(r"(0|[1-9]\d*)(\.\d+)?|-0(\.0+)?", 'a decimal in quotes, such as "3.50", so that it is read exactly'),
    AfterValidator(lambda text: plainly(Decimal(text), digits=28)),
]
Currency = Annotated[str, _written_as("[A-Za-z]{3}", "three letters, such as USD"), AfterValidator(str.upper)]
Moment = Annotated[Time, _written_as(r"\d{4}-.*", "a time with an offset, such as 2026-01-31T00:00:00Z")]


class ModelPrice(Shape):
    """What a model cost in one currency, for a time."""

    model_config = ConfigDict(extra="forbid", protected_namespaces=())

    model_provider: Id = about("The provider, exactly as calls name it.")
    model: Id = about("The model, exactly as calls name it.")
    currency: Currency = about("A code of three letters.")
    effective_from: Moment | None = about("The first moment of the price; null if it always held.")
    effective_until: Moment | None = about("The first moment at which it no longer holds; null if it still does.")
    input_per_million_tokens: Amount = about("The price of a million fresh input tokens, as a decimal string.")
    output_per_million_tokens: Amount = about("The price of a million output tokens.")
    cache_read_per_million_tokens: Amount | None = about("That of input tokens read from the cache.", default=None)
    cache_write_per_million_tokens: Amount | None = about("That of input tokens written to it.", default=None)

    @property
    def span(self) -> tuple[datetime, datetime]:
        return self.effective_from or _EARLIEST, self.effective_until or _LATEST

    @model_validator(mode="after")
    def _forwards(self) -> Self:
        if self.span[0] >= self.span[1]:
            raise ValueError("effective_from must be before effective_until")
        return self


class PriceManifest(Shape, schema="external-inputs/price-manifest/v1"):
    """Prices, from which the model report works out costs. It is read when asked for, and never stored."""

    model_config = ConfigDict(extra="forbid")

    version: Annotated[Literal[1], INTEGER] = about("The version of the file format.")
    manifest_id: Id = about("Your name for this set of prices.")
    prices: list[ModelPrice] = about("The prices. Those of one model and currency must not overlap.", min_length=1)

    @model_validator(mode="after")
    def _disjoint(self) -> Self:
        spans = sorted(((p.model_provider, p.model, p.currency), p.span, place) for place, p in enumerate(self.prices))
        for (first, (_, end), one), (second, (start, _), other) in pairwise(spans):
            if first == second and start < end:
                raise ValueError(f"prices.{one} and prices.{other} overlap in time, for one model and currency")
        return self

    @property
    def digest(self) -> str:
        """The same for any order or spelling of the same prices."""
        document = self.model_dump(mode="json", exclude_defaults=True)
        document["prices"].sort(key=lambda price: [value or "" for value in price.values()])
        return hashlib.sha256(canonical(document, ascii_only=False).encode()).hexdigest()


def parse_prices(content: bytes, name: str) -> PriceManifest:
    if len(content) > MAX_MANIFEST_BYTES:
        raise InputError(f"{name} is larger than {MAX_MANIFEST_BYTES >> 20} MiB, so it is no price manifest")
    try:
        return PriceManifest.model_validate(json.loads(content))  # which takes UTF-8, 16 and 32, with or without a BOM
    except ValidationError as error:
        raise InputError(f"{name}: {describe(error)}") from None
    except UnicodeDecodeError:
        raise InputError(f"{name} is not Unicode text; save it as UTF-8") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is not valid JSON: {error}") from None
