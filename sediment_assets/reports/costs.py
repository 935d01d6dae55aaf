"""What calls cost, in exact decimals."""

from collections import Counter, defaultdict
from decimal import Decimal, localcontext

import polars as pl

from sediment_assets.contracts.analyses import Cost
from sediment_assets.contracts.prices import PriceManifest, plainly

TOKENS = ["input_tokens", "output_tokens"]
_DIGITS = 300  # more than any sum of prices of a hundred characters can have


def token_sums(calls: pl.DataFrame) -> dict[str, int]:
    return calls.select(pl.col(TOKENS).cast(pl.Int128).sum()).row(0, named=True)


def costs(calls: pl.DataFrame, manifest: PriceManifest) -> tuple[list[Cost], Counter[str]]:
    """The sum in each currency, and why calls are in none. A call has the price that held when it was observed."""
    counted, models = calls.drop_nulls(TOKENS).with_row_index(), set(calls["model"].unique())
    amounts, priced = defaultdict[str, Decimal](Decimal), Counter[str]()
    covered = pl.repeat(False, counted.height, eager=True)
    for price in (price for price in manifest.prices if price.model in models):
        timely = pl.col("observed_at").is_between(*price.span, closed="left")
        if (billed := counted.filter(timely, model_provider=price.model_provider, model=price.model)).height:
            read, written = token_sums(billed).values()
            with localcontext(prec=_DIGITS):
                cost = read * Decimal(price.input_per_million_tokens) + written * Decimal(
                    price.output_per_million_tokens
                )
                amounts[price.currency] += cost.scaleb(-6)
            priced[price.currency] += billed.height
            covered.scatter(billed["index"], True)
    sums = [Cost(currency=c, amount=plainly(amounts[c], _DIGITS), priced_calls=priced[c]) for c in sorted(amounts)]
    return sums, +Counter(no_price=int((~covered).sum()), tokens_unreported=calls.height - counted.height)
