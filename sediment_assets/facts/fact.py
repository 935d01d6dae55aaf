"""What all facts have in common: an id, a clock, and the keys that recognise a second delivery."""

from datetime import UTC, datetime
from typing import Annotated, Any, ClassVar

from sediment_assets.shapes.scalars import JsonObject, Time
from sediment_assets.shapes.shape import Shape, about

CapturedAt = Annotated[Time, about("When the fact was captured.", default_factory=lambda: datetime.now(UTC))]
OccurredAt = Annotated[Time, about("When it happened, by the client's clock.")]
Raw = Annotated[JsonObject, about("The source's own record, redacted.")]

Key = tuple[Any, ...]


class Fact(Shape):
    """Something that a source recorded. The first one stored under an id or a natural key stays for good."""

    id_field: ClassVar[str]
    clock_field: ClassVar[str] = "captured_at"

    def natural_key(self) -> Key | None:
        """What names the event, whichever id it was delivered under."""
        return None

    def must_agree(self) -> Key | None:
        """What a second delivery must repeat, beside the natural key. None: any match is a redelivery."""
        return None
