"""What calls cost, in exact decimals."""

import json
from collections import Counter, defaultdict
from decimal import Decimal, localcontext

import polars as pl

from sediment_assets.explain.reports.prices import PriceManifest, plainly
from sediment_assets.explain.reports.shapes import Cost
from sediment_assets.facts.messages import PAYLOAD_ROWS, Messages

TOKENS = ["input_tokens", "output_tokens"]
CACHED = ["cache_read_tokens", "cache_write_tokens"]
"""Parts of `input_tokens`, which the readers keep in a call's `raw`."""
_DIGITS = 300  # more than any sum of prices of a hundred characters can have


def token_sums(calls: pl.DataFrame) -> dict[str, int]:
    return calls.select(pl.col(TOKENS).cast(pl.Int128).sum()).row(0, named=True)


def with_cached_tokens(calls: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Add how many of each call's input tokens were read from the provider's cache, and written to it."""
    payloads = (
        json.loads(text) for batch in calls.iter_slices(PAYLOAD_ROWS) for text in messages.payloads(batch["raw"])
    )
    counts = [[count if type(count := raw.get(name)) is int else 0 for name in CACHED] for raw in payloads]
    return calls.hstack(pl.DataFrame(counts, dict.fromkeys(CACHED, pl.Int128), orient="row"))


def costs(calls: pl.DataFrame, manifest: PriceManifest) -> tuple[list[Cost], Counter[str]]:
    """The sum in each currency, and why calls are in none. A call has the price that held when it was observed."""
    counted, models = calls.drop_nulls(TOKENS).with_row_index(), set(calls["model"].unique())
    counted = counted.with_columns((pl.col("input_tokens") - pl.sum_horizontal(CACHED)).clip(0))
    amounts, priced = defaultdict[str, Decimal](Decimal), Counter[str]()
    listed, covered = set[int](), set[int]()
    for price in (price for price in manifest.prices if price.model in models):
        timely = pl.col("observed_at").is_between(*price.span, closed="left")
        billed = counted.filter(timely, model_provider=price.model_provider, model=price.model)
        listed.update(billed["index"])
        rates = {kind: getattr(price, kind.replace("_tokens", "_per_million_tokens")) for kind in TOKENS + CACHED}
        if (billed := billed.filter(True, *(pl.col(kind) == 0 for kind in CACHED if not rates[kind]))).height:
            tokens = billed.select(pl.col(*rates).cast(pl.Int128).sum()).row(0, named=True)
            with localcontext(prec=_DIGITS):
                amounts[price.currency] += sum(tokens[kind] * Decimal(rates[kind] or 0).scaleb(-6) for kind in rates)
            priced[price.currency] += billed.height
            covered.update(billed["index"])
    sums = [Cost(currency=c, amount=plainly(amounts[c], _DIGITS), priced_calls=priced[c]) for c in sorted(amounts)]
    return sums, +Counter(
        no_price=counted.height - len(listed),
        no_cache_price=len(listed - covered),
        tokens_unreported=calls.height - counted.height,
    )
