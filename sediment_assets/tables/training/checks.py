"""What must hold of the training sets. A fault names ids and counts, and never the text of a row."""

from collections.abc import Iterator

import polars as pl

from sediment_assets.engine.publishing.cleaning import exported
from sediment_assets.engine.services import Contents
from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.shapes.text import unescape
from sediment_assets.tables.training.texts import patches_of

SAMPLED_PATCHES = 2


def sampled_patches_apply(
    rows: pl.DataFrame,
    messages: Messages,
    contents: Contents,
    private_addresses: pl.DataFrame,
    policy: RedactionPolicy | None,
) -> Iterator[str]:
    """Git takes a sample of the table's patches, as they are published."""
    patches = patches_of(rows)
    sample = patches.gather_every(patches.height // SAMPLED_PATCHES + 1)
    if policy:
        sample = sample.with_columns(exported(sample["patch"], messages, policy, private_addresses))
    for repository, base, patch in sample.iter_rows():
        if contents.applies(repository, base, unescape(patch)) is False:
            yield f"has a patch that does not apply to {base} of {repository}"
