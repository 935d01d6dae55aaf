"""What a tool's result says of its call, in common terms."""

from typing import Literal, NamedTuple

Status = Literal["ok", "error", "refused", "running", "interrupted"]


class Result(NamedTuple):
    status: Status
    output: str
    """Without what the client wraps it in."""
    exit_code: int | None = None
    process: str | None = None
    """While a command is running, the name by which later tool calls ask after it."""
    whole: bool = True
    """Whether the output is known to go on to its end."""
