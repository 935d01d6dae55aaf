import json
from datetime import UTC, datetime

import polars as pl
import pytest

from sediment_assets.demo.organisation import said
from sediment_assets.errors import InputError
from sediment_assets.explain.reports.costs import costs
from sediment_assets.explain.reports.model import model_report
from sediment_assets.explain.reports.prices import parse_prices

PRICE = {
    "model_provider": " anthropic ",
    "model": "m",
    "currency": "USD",
    "effective_from": "2026-01-01T02:00:00+02:00",
    "effective_until": None,
    "input_per_million_tokens": "3.50",
    "output_per_million_tokens": "100",
}


def text(*changes, **top):
    return json.dumps({"version": 1, "manifest_id": "p", "prices": [PRICE | c for c in changes]} | top, indent=1)


def manifest(*changes, **top):
    return parse_prices(text(*changes, **top).encode(), "prices.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_the_digest_is_that_of_the_prices_however_they_were_saved(encoding):
    saved = f"\n{text({'currency': 'usd'})}\n\n".replace("\n", "\r\n").encode(encoding)
    assert parse_prices(saved, "").digest == "a6c86ce98367dddf50ac15b6b6202df0b74abb09ba5dedfe6aadc358a2427837"


def test_neither_order_nor_spelling_changes_the_digest():
    free = {"model": "n", "input_per_million_tokens": "0"}
    assert manifest({}, free).digest == manifest(free | {"input_per_million_tokens": "-0.0"}, {}).digest


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (text({"input_per_million_tokens": 3.5}), "prices.0.input_per_million_tokens: must be a decimal in quotes"),
        (text({"input_per_million_tokens": "-1"}), "must be a decimal"),
        (text({"input_per_million_tokens": "1e3"}), "must be a decimal"),
        (text({"input_per_million_tokens": "1" * 101}), "at most 100"),
        (text({"currency": "$"}), "must be three letters"),
        (text({"effective_from": "2026-01-01T00:00:00"}), "timezone"),
        (text({"effective_from": 1767225600}), "must be a time with an offset"),
        (text({"effective_until": "2026-01-01T00:00:00Z"}), "must be before"),
        (text({}, {"effective_from": None}), "prices.1 and prices.0 overlap"),
        (text({"note": ""}), "prices.0.note: Extra"),
        (text({}, version=True), "version"),
        (text(), "at least 1"),
        ('{\n"version": 1,\n}', "not valid JSON.*line [23]"),
        ("[" * 100_000, "not valid JSON"),
        ('{"manifest_id": "é"}', "save it as UTF-8"),
    ],
    ids=lambda value: value[:20],
)
def test_a_bad_manifest_is_refused_with_its_cause(content, cause):
    with pytest.raises(InputError, match=f"prices.json.*{cause}"):
        parse_prices(content.encode("latin-1"), "prices.json")


def test_a_call_has_the_price_of_its_moment_and_sums_are_exact():
    until, tiny = {"effective_until": "2026-02-01T00:00:00Z"}, "0.1234567890123456789012345678"
    prices = manifest(
        until,
        {"effective_from": until["effective_until"], "input_per_million_tokens": tiny},
        until | {"currency": "EUR", "output_per_million_tokens": "0.1"},
    )
    january, february = (datetime(2026, month, 1, tzinfo=UTC) for month in (1, 2))
    rows = [
        ("anthropic", "m", january, 1_000_000, 3),
        *[("anthropic", "m", february, 5 * 10**18, 0)] * 2,
        ("anthropic", "m", january.replace(year=2025), 1, 1),
        (None, "m", january, 1, 1),
        ("anthropic", "m", january, None, 1),
    ]
    columns = ["model_provider", "model", "observed_at", "input_tokens", "output_tokens"]
    calls = pl.DataFrame(rows, columns, orient="row").with_columns(cache_read_tokens=0, cache_write_tokens=0)
    sums, unpriced = costs(calls, prices)
    assert [(cost.currency, cost.amount, cost.priced_calls) for cost in sums] == [
        ("EUR", "3.5000003", 1),
        ("USD", "1234567890126.957089012345678", 3),
    ]
    assert unpriced == {"no_price": 2, "tokens_unreported": 1}


def test_cached_input_has_its_own_price_or_none(org, lake):
    for raw in ({}, {"cache_read_tokens": 900_000, "cache_write_tokens": 50_000}):
        counts = {"input_tokens": 1_000_000, "output_tokens": 0, "raw": raw}
        org.call("s", [], said("assistant", "ok"), model="m", model_provider="anthropic", **counts)
    build = lake.build()

    def priced(**cache_prices):
        [model] = model_report(build, prices=manifest(cache_prices)).models
        return model.costs[0].amount, model.unpriced_calls

    assert priced(cache_read_per_million_tokens="0.1", cache_write_per_million_tokens="4") == ("3.965", {})
    assert priced() == ("3.5", {"no_cache_price": 1})
