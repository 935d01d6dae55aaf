"""Which call each decision judged."""

import polars as pl

from sediment_assets.engine.table import step
from sediment_assets.facts.agent import DeveloperDecision
from sediment_assets.frames import CALL, Derived, attach, derived, first_reason, packed, skipped
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.sources.vocabulary import READER_ID
from sediment_assets.tables.sessions.edit_scores import OBSERVED

UNOWNED = {
    "unmatched_decision_call_id": "The decision names a tool call or response that no stored call has.",
    "ambiguous_decision_call_id": "Several calls have the id that the decision names, and its time does not say which.",
}
UNATTACHED = UNOWNED | {
    "missing_decision_call_id": "The decision does not say which tool call or response it is about.",
    "decision_session_mismatch": "The decision names a call of another session.",
}
_NAMED = ["session_id", "call_id"]
_GESTURE = ["agent_harness", "session_id", "call_id", "accepted", "explicit", "interaction_mode", "occurred_at"]


def called_at(fact_id: str, key: str = "called_at") -> pl.Expr:
    """For a fact that a reader made, a time by which the model had made the tool call that it names."""
    stated = pl.col("raw").str.extract(f'"{key}": "([^"]+)"').str.to_datetime("%+", time_unit="us", strict=False)
    by_reader = pl.col(fact_id).str.contains(READER_ID)
    return pl.when(by_reader).then(pl.coalesce(stated, "occurred_at")).alias("called_at")


def with_owners(names: pl.DataFrame, calls: pl.DataFrame, key: list[str]) -> pl.DataFrame:
    """Add the call that has each `call_id` among its `call_ids`, its `owner_session`, and how many `owners` there are.

    A name may have `others`: how many further calls, of other sessions, have its id.
    Some providers repeat ids. Of several calls, the owner is then the session's last one by the time `called_at`.
    """
    aliases = calls.select(CALL, "session_id", "observed_at", call_id="call_ids").explode("call_id")
    owner = {CALL: pl.min(CALL), "owners": pl.len(), "owner_session": pl.min("session_id")}
    rows = names.join(aliases.group_by(key).agg(**owner), on=key, how="left", maintain_order="left").with_row_index()
    if "others" in rows:
        rows = rows.with_columns(owners=pl.coalesce(pl.col("owners") + pl.col("others"), "owners", "others"))
    unclear = rows.filter(pl.col("owners") > 1, pl.col("called_at").is_not_null()).sort("called_at")
    moments = aliases.join(unclear, on=_NAMED, how="semi").group_by(*_NAMED, "observed_at").agg(**owner)
    found = unclear.select("index", *_NAMED, "called_at").join_asof(
        moments.sort("observed_at"), left_on="called_at", right_on="observed_at", by=_NAMED, check_sortedness=False
    )
    return rows.update(found.select("index", *owner), on="index").drop("index", "called_at")


def attach_decisions(decisions: pl.DataFrame, calls: pl.DataFrame, *, within_session: bool) -> Derived:
    """The `decisions` of each call that has some. A decision joins the one call that owns its `call_id`."""
    has_file, has_id = pl.col("file_path") != "", pl.col("call_id").is_not_null()
    # Codex reports one gesture twice: at once without its file, and then with it.
    echo = (pl.col("agent_harness") == "codex") & has_id & ~has_file & has_file.any().over(_GESTURE)
    names = decisions.filter(~echo).with_columns(called_at("decision_id"))
    judged = with_owners(names, calls, _NAMED if within_session else ["call_id"]).with_columns(
        first_reason(
            missing_decision_call_id=~has_id,
            unmatched_decision_call_id=pl.col("owners").is_null(),
            ambiguous_decision_call_id=pl.col("owners") > 1,
            decision_session_mismatch=pl.col("owner_session").ne_missing(pl.col("session_id")),
        )
    )
    attached = judged.filter(pl.col("reason").is_null()).sort("occurred_at", "decision_id")
    rows = attached.group_by(CALL, "session_id").agg(decisions=packed(DeveloperDecision)).sort(CALL)
    return derived(rows, skipped(judged.drop(CALL), "decision", fact_id="decision_id"))


def _hashed(ids: pl.Expr) -> pl.Expr:
    return ids.hash().reinterpret(signed=True)


class SessionNames(Shape):
    session_id: str
    owned: list[int] = about("The hash of each id that a decision can name, once for each call that has it.")
    named: list[int] = about("Those that its decisions name.")


@step(SessionNames, scope="session")
def session_names(replies: pl.DataFrame, developer_decisions: pl.DataFrame) -> pl.DataFrame:
    """The ids of each session's responses and tool calls, which is all that must be compared across sessions."""
    owned = replies.select("session_id", owned="call_ids").explode("owned").drop_nulls()
    named = developer_decisions.select("session_id", named="call_id").drop_nulls().unique()
    each = pl.concat([owned, named], how="diagonal").group_by("session_id")
    return each.agg(_hashed(pl.col("owned", "named").drop_nulls()).sort()).sort("session_id")


class SharedName(Shape):
    session_id: str
    name: int
    others: int = about("1, or 2 for any more, so that an id which every session repeats changes nothing.")


@step(SharedName, scope="org")
def shared_names(session_names: pl.DataFrame) -> pl.DataFrame:
    """Each id that a session's decisions name, and that calls of other sessions have."""
    sessions = session_names.with_row_index()
    named, owned = (sessions.select("index", name=column).explode("name").drop_nulls() for column in ("named", "owned"))
    owned = owned.join(named, on="name", how="semi")
    rows = attach(
        named.join(owned.group_by("name").len("all"), on="name"), owned.group_by(pl.all()).len(), named.columns
    )
    rows = rows.with_columns(others=(pl.col("all") - pl.col("len").fill_null(0)).clip(0, 2)).filter(
        pl.col("others") > 0
    )
    return rows.join(sessions.select("index", "session_id"), on="index").select(*SharedName.model_fields).sort(pl.all())


class DecidedCall(Shape):
    inference_call_id: str
    session_id: str
    decisions: list[DeveloperDecision]


@step(DecidedCall, scope="session", order=[CALL], skips=UNATTACHED)
def call_decisions(
    developer_decisions: pl.DataFrame, edit_scores: pl.DataFrame, replies: pl.DataFrame, shared_names: pl.DataFrame
) -> Derived:
    """The decisions on each call. A missing retention score is taken from the edit's observation."""
    scored = developer_decisions.join(edit_scores.select(*OBSERVED, "score"), on=OBSERVED, how="left")
    filled = scored.with_columns(pl.coalesce("edit_retention_score", "score"), name=_hashed(pl.col("call_id")))
    return attach_decisions(attach(filled, shared_names, ["session_id", "name"]), replies, within_session=True)
