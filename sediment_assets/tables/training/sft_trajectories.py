"""Whole conversations of successful sessions, so that reading, searching and testing are taught too."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.chat.faults import BAD_MESSAGE, BAD_RESPONSE
from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.chat.shapes import Prompt, Tools
from sediment_assets.facts.messages import Messages, likenesses
from sediment_assets.frames import BY_TIME, CALL, Derived, attach, derived, first_reason, sift
from sediment_assets.shapes.scalars import Id, Share
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.sources.claude_code.vocabulary import PARTIAL
from sediment_assets.tables.fields import Verdict
from sediment_assets.tables.outcomes.standings import HALF, SESSION_SHORTFALLS
from sediment_assets.tables.sessions.check_runs import ended_red
from sediment_assets.tables.sessions.requests import described
from sediment_assets.tables.training.conversations import map_calls
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, RECIPE, SCHEMA_ID, RecipeMetadata

BATCH = 500
CONVERSATION = ["session_id", "task"]
SKIPS = {
    **SESSION_SHORTFALLS,
    **BAD_MESSAGE,
    **BAD_RESPONSE,
    "unreliable_ci_resolution": "The session's only evidence is a CI verdict that may be a flake.",
    "mostly_not_shipped": "Under half of the session's lines were kept, or have shipped while it has no pass.",
    "no_eligibility_source": "The session has no pass in CI, and added no line that could be followed.",
    "ended_red": "The session's last run of its tests, or of another kind of check, failed.",
    "no_tool_use": "The conversation calls no tool, as with a title or a summary that the client asked for.",
    "edit_refused": "A person refused an edit in the conversation.",
    "edit_mistaken": "An edit in the conversation did not apply, broke a check, or was discarded after a correction.",
    "text_omitted": "The conversation is a subagent's, and only its tool calls and their results were kept.",
    "response_not_replayed": "The conversation's last request lacks this response, as after a rewind.",
}


class TrajectoryMetadata(RecipeMetadata, schema="training-rows/sft-trajectory-metadata/v1", own=True):
    """Why a conversation's session counts as a success."""

    recipe_id: Annotated[Literal["sft_trajectories"], RECIPE]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/sft-trajectory/v1.json"], SCHEMA_ID]
    completion_id: Id = about("The last call. The conversation is its request and its response.")
    inference_call_ids: list[Id] = about("The calls whose responses it holds, oldest first.")
    eligibility_source: Literal["shipped", "resolved_ci_pass"] = about("The evidence that admitted the session.")
    surviving_share: Share | None = about("The share of the session's added lines that shipped; null without any.")
    verdict: Verdict


class Trajectory(Shape, schema="training-rows/sft-trajectory/v1", own=True):
    """One whole conversation of a successful session, each message once."""

    messages: Prompt = about("The conversation. Every assistant message is one to learn.")
    tools: Tools
    metadata: Annotated[TrajectoryMetadata, METADATA]


def _successes(
    openings: pl.DataFrame, session_standings: pl.DataFrame, rollout_commits: pl.DataFrame, check_runs: pl.DataFrame
) -> Derived:
    verdicts = rollout_commits.filter("selected").select(
        "session_id", "verdict", flaky=pl.col("ci_resolution").struct["suspected_flake"]
    )
    rows = attach(session_standings.join(openings, on="session_id", how="semi"), verdicts, "session_id")
    source = first_reason(
        shipped=pl.col("surviving_share") >= HALF,
        resolved_ci_pass=(pl.col("verdict") == "passed") & ~pl.col("flaky"),
    )
    return sift(
        rows.with_columns(eligibility_source=source),
        "session",
        pl.col("shortfall"),
        unreliable_ci_resolution=source.is_null() & pl.col("flaky"),
        mostly_not_shipped=source.is_null() & pl.col("surviving_share").is_not_null(),
        no_eligibility_source=source.is_null(),
        ended_red=pl.col("session_id").is_in(ended_red(check_runs).implode()),
    )


def _replayed(calls: pl.DataFrame, lasts: pl.DataFrame, messages: Messages) -> pl.DataFrame:
    """Add whether the conversation of each call's last call `holds` its response. One that was rewound it does not."""
    held = lasts.select(last=CALL, said=likenesses(lasts["messages"], messages)).explode("said").unique()
    calls = calls.with_columns(said=likenesses(calls["output_messages"], messages).list.last())
    return attach(calls, held.with_columns(holds=True), ["last", "said"])


def _of_conversations(skips: pl.DataFrame, openings: pl.DataFrame) -> pl.DataFrame:
    """The skip of a whole row names its last call alone."""
    shared = skips.filter(unit="row").join(openings.select(CALL, "task"), on=CALL).drop(CALL)
    return shared.join(openings.select(CALL, *CONVERSATION), on=CONVERSATION, nulls_equal=True)


@training_table(
    Trajectory,
    scope="session",
    order=BY_TIME,
    key=["first"],
    skips=SKIPS,
    mapper=LenientMapper,
    shared_skips=_of_conversations,
)
def sft_trajectories(
    openings: pl.DataFrame,
    rollout_commits: pl.DataFrame,
    session_standings: pl.DataFrame,
    refusals: pl.DataFrame,
    mistakes: pl.DataFrame,
    check_runs: pl.DataFrame,
    inference_calls: pl.DataFrame,
    requests: pl.DataFrame,
    session_tools: pl.DataFrame,
    session_sides: pl.DataFrame,
    messages: Messages,
) -> Derived:
    """Supervised examples: each whole conversation of a session that shipped or passed CI, with no bad edit."""
    sessions, failures = _successes(openings, session_standings, rollout_commits, check_runs)
    refused = pl.col(CALL).is_in(refusals.filter(pl.col("overturned").is_null())[CALL].implode())
    calls = attach(openings, inference_calls.select(CALL, "output_messages"), CALL)
    calls = calls.join(sessions, on="session_id", how="semi", maintain_order="left")
    partial = requests.filter(pl.col("flags").list.contains(PARTIAL))[CALL]
    answered = pl.col("output_messages").list.len() > 0
    calls, unfit = sift(
        calls.with_columns(
            first=pl.first(CALL).over(CONVERSATION), last=pl.col(CALL).filter(answered).last().over(CONVERSATION)
        ),
        "call",
        no_tool_use=~pl.col("used_tool").any().over(CONVERSATION),  # a title, a summary or another errand of the client
        edit_refused=refused.any().over(CONVERSATION),
        edit_mistaken=pl.col(CALL).is_in(mistakes[CALL].implode()).any().over(CONVERSATION),
        text_omitted=pl.col(CALL).is_in(partial.implode()).any().over(CONVERSATION),
    )
    lasts = inference_calls.join(calls, left_on=CALL, right_on="last", how="semi")
    lasts = lasts.with_columns(messages=pl.concat_list("input_messages", "output_messages"))
    mapped = map_calls(lasts, messages, batch_calls=BATCH).drop("prompt", "completion")
    calls, unusable = sift(
        attach(_replayed(calls, lasts, messages), mapped.select("failure", last=CALL), "last"),
        "call",
        pl.col("failure"),
        response_not_replayed=pl.col("holds").is_null(),
    )
    rows = (
        calls.group_by("last")
        .agg(pl.first("first"), inference_call_ids=CALL)
        .rename({"last": CALL})
        .join(mapped, on=CALL)
    )
    rows = rows.join(lasts.select(CALL, "session_id", "observed_at", "messages"), on=CALL).join(
        sessions, on="session_id"
    )
    return derived(described(rows, requests, session_tools, session_sides).sort(BY_TIME), failures, unfit, unusable)
