"""The operator's file of commands that check a repository. They are exported, and never run."""

from sediment_assets.contracts.scalars import Label, Slug
from sediment_assets.contracts.shape import Shape, about
from sediment_assets.contracts.toml import parse_toml


class Verification(Shape, schema="training-rows/verification/v1"):
    """How to check a solution."""

    verification_command: Label = about("The operator's command for the repository.")


class VerifierFile(Shape):
    repos: dict[Slug, Verification]


def parse_verifiers(content: bytes, name: str) -> dict[str, str]:
    """The command for each repository name."""
    return {repo: entry.verification_command for repo, entry in parse_toml(VerifierFile, content, name).repos.items()}
