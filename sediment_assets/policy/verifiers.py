"""The operator's file of commands that check a repository. They are exported, and never run."""

import logging
from typing import Any

from pydantic import ValidationError

from sediment_assets.errors import describe
from sediment_assets.shapes.scalars import Label, Slug
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.toml import parse_toml


class Verification(Shape, schema="training-rows/verification/v1"):
    """How to check a solution."""

    verification_command: Label = about("The operator's command for the repository.")


class _Entry(Verification):
    repo: Slug


class _File(Shape):
    repos: dict[str, Any]


def parse_verifiers(content: bytes, name: str) -> dict[str, str]:
    """The command for each repository name. A broken file is refused; a bad entry is left out with a warning."""
    commands = {}
    for repo, table in parse_toml(_File, content, name).repos.items():
        try:
            entry = _Entry.model_validate((table if isinstance(table, dict) else {}) | {"repo": repo})
            commands[entry.repo] = entry.verification_command
        except ValidationError as error:
            logging.getLogger("sediment").warning("%s: the entry %r is ignored: %s", name, repo, describe(error))
    return commands
