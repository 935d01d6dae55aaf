"""One event that two sources recorded. Both facts are stored, and they are read as one, so no order matters."""

import polars as pl

from sediment_assets.facts.agent import BY_TELEMETRY, Witness
from sediment_assets.facts.readings import GAPS
from sediment_assets.frames import CALL

FROM_TRANSCRIPT = pl.col("source_lines").is_not_null().alias("from_transcript")
FROM_GATEWAY = (pl.col("gateway_provider") != "unknown").alias("from_gateway")
ANSWER = pl.col("output_messages").list.first().alias("answer")
# Messages are stored in one spelling, in which no content can look like a key.
TOOL_ID = pl.col("text").str.extract(r'\{"type": "tool_call", "id": "([^"]+)"').alias("tool_id")
PATCH_ID = pl.col("raw").str.extract(r'"patch_id": "([^"]+)"').alias("patch_id")
_WITNESSED = pl.any_horizontal(pl.col("decision_id").str.starts_with(str(start)) for start in (*Witness, "otlp:"))
WITNESSED_CALL = pl.when(_WITNESSED).then("call_id").alias("witnessed_call")
TWINS = pl.Schema({CALL: pl.String(), "twin_id": pl.String(), "twin_session_id": pl.String()})
_EDIT = ["agent_harness", "call_id"]
_REFUSED = {"rejected_edits": ("rejection_id", "call_id"), "retry_linkages": ("retry_linkage_id", "rejected_call_id")}


def twin_calls(calls: pl.LazyFrame, messages: pl.LazyFrame) -> pl.DataFrame:
    """Each gateway call with the transcript's call that is the same: `twin_id`.

    They share the response id, or a tool-call id, or else the session and the text, and then lie closest in time.
    An id that a provider repeats counts only within a session, for the request that began last before the response.
    """
    calls = calls.select(
        CALL,
        "session_id",
        "observed_at",
        "model_call_id",
        hash=ANSWER,
        logged=FROM_GATEWAY,
    )
    marks = messages.join(calls, on="hash", how="semi").select(
        "hash",
        TOOL_ID,
        said=pl.col("text").str.extract(r'\{"type": "text", "content": "((?:[^"\\]|\\.)+)"').hash(),
        says=pl.col("text").str.contains('{"type": "text"', literal=True),
    )
    marked = calls.join(marks, on="hash", how="left").collect(engine="streaming")
    marked = marked.with_columns(said=pl.when("says", pl.col("tool_id").is_null()).then("said"))
    logged, written = marked.filter("logged"), marked.filter(~pl.col("logged"))
    written = written.rename({CALL: "twin_id", "observed_at": "twin_time"}).with_columns(twin_session_id="session_id")
    twins, apart = TWINS.to_frame(), (pl.col("observed_at") - pl.col("twin_time")).abs()
    once = [(pl.len().over(key) == 1) for key in ("model_call_id", "tool_id")]
    soon, after = apart < pl.duration(minutes=10), pl.col("twin_time") >= pl.col("observed_at")
    always = pl.lit(True)
    for key, among, when in (
        (["model_call_id"], once[0], always),
        (["tool_id"], once[1], always),
        (["session_id", "said"], always, soon),
        (["session_id", "model_call_id"], always, soon & after),
        (["session_id", "tool_id"], always, soon & after),
    ):
        left = logged.filter(among).join(twins, on=CALL, how="anti")
        pairs = left.join(written.filter(among).join(twins, on="twin_id", how="anti"), on=key).filter(when)
        closest = pairs.sort(apart, CALL, "twin_id").unique(CALL, keep="first", maintain_order=True)
        twins = pl.concat([twins, closest.unique("twin_id", keep="first").select(*TWINS)])
    return twins


def as_one_call(calls: pl.LazyFrame, twins: pl.DataFrame) -> pl.LazyFrame:
    """The gateway's call, in the session that decisions name; with the transcript's request, if that lacks less."""
    request, length = ("input_messages", "raw"), pl.col("input_messages").list.len()
    written = calls.select(twin_id=CALL, twin=pl.struct(*request, gaps=GAPS, length=length))
    kept = calls.join(twins.lazy(), left_on=CALL, right_on="twin_id", how="anti").join(
        twins.lazy().join(written, on="twin_id", how="left"), on=CALL, how="left"
    )
    twin = pl.col("twin").struct.field
    fuller = (GAPS > 0) & ((twin("gaps") < GAPS) | (twin("length") > length))
    return kept.with_columns(
        *(pl.when(fuller).then(twin(name)).otherwise(name).alias(name) for name in request),
        session_id=pl.coalesce("twin_session_id", "session_id"),
    ).drop("twin", "twin_id", "twin_session_id")


def _with_occasions(accounts: pl.LazyFrame) -> pl.LazyFrame:
    """Add which use of its tool-call id an account is about: the nearest in time that the fullest source tells of."""
    rank = pl.col("rank")
    fullest = (rank == rank.min().over(_EDIT)) & (rank < list(Witness).index(Witness.OTLP_DECISION))
    uses = pl.struct("session_id", "occurred_at").filter(fullest).n_unique().over(_EDIT)
    accounts = accounts.with_columns(fullest=fullest, scope=pl.when(uses != 1).then("session_id").otherwise(pl.lit("")))
    accounts, by = accounts.sort("occurred_at"), [*_EDIT, "scope"]
    occasions = accounts.filter("fullest").select(*by, "occurred_at", occasion="occurred_at")
    return accounts.join_asof(occasions, on="occurred_at", by=by, strategy="nearest", check_sortedness=False)


def _as_asked(accounts: pl.LazyFrame) -> pl.LazyFrame:
    """Codex reports an approval for the session again, as the person's, each time that it applies it."""
    lasting = pl.col("raw").str.contains('"for_session": true', literal=True)
    again = lasting & (pl.col("occurred_at") > pl.col("occurred_at").filter(lasting).min().over("session_id"))
    return accounts.with_columns(explicit=pl.col("explicit") & ~again)


def _through_scripts(accounts: pl.LazyFrame) -> pl.LazyFrame:
    """Telemetry knows a script's patch by the patch's own id, and a transcript by that of the script."""
    accounts = accounts.with_columns(PATCH_ID)
    reported = pl.col("decision_id").str.starts_with("otlp:")
    of_patch = (reported & pl.col("call_id").is_in(pl.col("patch_id").drop_nulls().implode())).fill_null(False)
    asked = pl.col("call_id").filter(of_patch & pl.col("explicit") & pl.col("accepted")).implode()
    explicit = pl.col("explicit") | pl.col("patch_id").is_in(asked).fill_null(False)
    return accounts.with_columns(explicit=explicit).filter(~of_patch).drop("patch_id")


def as_one_decision(decisions: pl.LazyFrame) -> pl.LazyFrame:
    """Of the readers' accounts of an edit, the fullest one, with a person's verdict from telemetry laid over it."""
    decisions = _through_scripts(_as_asked(decisions))
    ranks = (pl.when(pl.col("decision_id").str.starts_with(each.value)).then(rank) for rank, each in enumerate(Witness))
    ranked = _with_occasions(
        decisions.with_columns(rank=pl.when(pl.col("call_id").is_not_null()).then(pl.coalesce(ranks)))
    )
    rank, edit = pl.col("rank"), [*_EDIT, "scope", "occasion"]
    reported = ranked.filter("explicit", rank == list(Witness).index(Witness.OTLP_DECISION))
    verdicts = reported.sort("occurred_at", "decision_id").unique(edit, keep="last").select(*edit, verdict="accepted")
    kept = ranked.filter(rank.is_null() | (rank == rank.min().over(edit)))
    kept = kept.join(verdicts, on=edit, how="left", nulls_equal=True)
    judged = rank.is_not_null() & pl.col("verdict").is_not_null()
    return kept.with_columns(
        accepted=pl.when(judged).then("verdict").otherwise("accepted"), explicit=judged | pl.col("explicit")
    ).drop("rank", "verdict", "fullest", "scope", "occasion")


def as_one_account(table: str, rows: pl.LazyFrame) -> pl.LazyFrame:
    """Telemetry's account of a refusal or its retry gives way to any other, which may have the person's words."""
    if table not in _REFUSED:
        return as_one_decision(rows) if table == "developer_decisions" else rows
    fact_id, call_id = _REFUSED[table]
    reported = pl.col(fact_id).str.starts_with(BY_TELEMETRY)
    return rows.filter(~reported | reported.all().over("agent_harness", "session_id", call_id))
