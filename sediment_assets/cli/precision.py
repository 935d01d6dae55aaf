"""The command that scores attributions."""

from typing import Annotated

import typer

from sediment_assets.cli.console import print_json, print_table
from sediment_assets.cli.options import Json, PolicyName, built, open_store


def precision(
    truth: Annotated[str, typer.Argument(metavar="TRUTH", help="JSON Lines that say who wrote each file or commit.")],
    policy: PolicyName = None,
    as_json: Json = False,
) -> None:
    """Score a policy's attributions against a truth file."""
    from sediment_assets.errors import InputError
    from sediment_assets.explain.reports.precision import precision, read_truth
    from sediment_assets.ingest.files import open_source
    from sediment_assets.tables.attribution.attributions import attributions
    from sediment_resources.inputs import find_files

    if len(files := find_files(truth)) != 1:
        raise InputError(f"{truth} is a folder; name one file")
    links = read_truth(open_source(files[0]))
    build, _ = built(open_store(), policy)
    scores = precision(build.rows(attributions), links)
    if as_json:
        print_json(scores)
    else:
        print_table(scores, [[round(value, 3) if isinstance(value, float) else value for value in scores.values()]])
