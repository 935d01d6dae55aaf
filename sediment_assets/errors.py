"""Errors that a user can act on."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:  # it would take a sync with nothing new a third longer
    from pydantic import ValidationError


class InputError(ValueError):
    """Something that the user supplied cannot be used. The message gives the cause and, if there is one, the remedy."""


def describe(error: "ValidationError") -> str:
    """The failed fields and why. Their values are left out, since they may be secret."""
    problems = error.errors(include_input=False, include_url=False)
    return "; ".join(
        f"{'.'.join(map(str, problem['loc']))}: {problem['msg'].removeprefix('Value error, ')}".removeprefix(": ")
        for problem in problems[:5]
    )
