"""The holdout. It follows from the session's id alone, so a session is on one side in every table and every build."""

import hashlib

import polars as pl

from sediment_assets.contracts.policy import SplitPolicy
from sediment_assets.derive.frames import Derived


def side_of(session_id: str, eval_fraction: float) -> str:
    score = int.from_bytes(hashlib.sha256(session_id.encode()).digest()[:8]) / 2**64
    return "eval" if score < eval_fraction else "train"


def session_splits(inference_calls: pl.DataFrame, split_policy: SplitPolicy) -> Derived:
    """The `split` of each session that has a call."""
    sessions = inference_calls.select("session_id", "org_id").unique().sort("session_id")
    sides = [side_of(session, split_policy.eval_fraction) for session in sessions["session_id"]]
    return Derived(sessions.with_columns(split=pl.Series(sides, dtype=pl.String)))
