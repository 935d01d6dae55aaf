"""The command that shows the product on a synthetic organisation."""

import typer

from sediment_assets.cli.builds import print_build
from sediment_assets.cli.options import built, open_store

app = typer.Typer()

NEXT = """
Every fact here is synthetic. Try:
  sediment show sft_shipped --limit 1        a training row
  sediment why cart-total                    the rows of a session, and why it gave no others
  sediment export dpo --out dpo              a training set as JSON Lines
  sediment report lifecycle                  what became of accepted work
  sediment browse                            sessions and rows, in a browser
  sediment ui                                the assets in Dagster
and for your own work, in a lakehouse of its own:
  SEDIMENT_LAKEHOUSE=~/lakehouse sediment import PATH/TO/CLONE

For all of it on one page: sediment report html"""


@app.command()
def demo() -> None:
    """Make a small synthetic organisation with real git history, and build every table from it."""
    from sediment_assets.demo.story import plant

    store = open_store("create")
    plant(store)
    print_build(store, built(store, None, refresh=True)[1])
    print(NEXT)
