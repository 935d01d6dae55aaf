"""The tables of each version of the bundle.

To carry another table, add a format with a new version. The earlier ones stay, so that their bundles still open.
"""

from typing import NamedTuple

from sediment_assets.export.bundle import shapes as bundle
from sediment_assets.facts.agent import InferenceCall
from sediment_assets.facts.forge import RepositoryRename
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.attribution.attributed_completions import AttributedCompletion
from sediment_assets.tables.attribution.rollouts import Rollout
from sediment_assets.tables.git.ci_resolutions import RunningCommit
from sediment_assets.tables.outcomes.standings import CallStanding, SessionStanding
from sediment_assets.tables.outcomes.undone_work import UndoneCommit
from sediment_assets.tables.sessions.judged_edits import EDIT
from sediment_assets.tables.sessions.requests import OfferedTools
from sediment_assets.tables.sessions.session_splits import SessionSplit

MANIFEST = "manifest.json"
CALL = "inference_call_id"
COMPLETIONS, ROLLOUTS, CALLS = "attributed_completions", "rollouts", "inference_calls"
SPLITS = "session_splits"
IDENTITIES, EVIDENCE, RENAMES = "inference_call_identities", "repository_identities", "repository_renames"


class Table(NamedTuple):
    shape: type[Shape]
    key: list[str]
    """The columns that name a row."""
    source: str | None = None
    """The step that gives the rows, if it has another name."""
    order: list[str] | None = None
    """The order in the file, if it is not the step's."""
    unit: str | None = None
    """What a row is called in `excluded`, if it is about one call and follows that call into or out of the cohort."""


class Format(NamedTuple):
    manifest: type[bundle.BundleManifest]
    tables: dict[str, Table]


_FILE = ["repo", "repository_identity", "commit_sha", "file_path"]
_SEED_TABLES = {
    COMPLETIONS: Table(AttributedCompletion, ["session_id", CALL, *_FILE], unit="attributed_completion"),
    ROLLOUTS: Table(Rollout, ["session_id"]),
    CALLS: Table(InferenceCall, [CALL], order=["observed_at", CALL]),
    IDENTITIES: Table(bundle.InferenceCallIdentity, [CALL], source="replies"),
    EVIDENCE: Table(
        bundle.RepositoryIdentityEvidence, ["source_table", "source_fact_id", "role"], "repository_evidence"
    ),
    RENAMES: Table(RepositoryRename, ["rename_id"], order=["captured_at", "rename_id"]),
}
_KEYED_FILE = ["repository", "commit_sha", "file_path"]
_EDIT_TABLES = _SEED_TABLES | {
    COMPLETIONS: _SEED_TABLES[COMPLETIONS]._replace(shape=bundle.KeyedCompletion, key=[CALL, *_KEYED_FILE]),
    ROLLOUTS: _SEED_TABLES[ROLLOUTS]._replace(shape=bundle.KeyedRollout),
    SPLITS: Table(SessionSplit, ["session_id"]),
    "judged_edits": Table(bundle.JudgedEdit, EDIT, unit="judged_edit"),
    "edit_survivals": Table(bundle.KeyedSurvival, [*EDIT, *_KEYED_FILE], unit="edit_survival"),
}
_FIRST_TABLES = _EDIT_TABLES | {"undone_calls": Table(bundle.UndoneCall, [CALL], unit="undone_call")}
_OWN_TABLES = _EDIT_TABLES | {
    "call_standings": Table(CallStanding, [CALL], unit="call_standing"),
    "session_standings": Table(SessionStanding, ["session_id"]),
    "undone_commits": Table(UndoneCommit, ["repository", "commit_sha"]),
    "running_commits": Table(RunningCommit, ["commit_sha"]),
    "offered_tools": Table(OfferedTools, ["definitions_id"]),
}
SEED, OWN = Format(bundle.BundleManifest, _SEED_TABLES), Format(bundle.LakehouseManifest, _OWN_TABLES)
FORMATS: dict[int | str, Format] = {
    bundle.SEED_VERSION: SEED,
    "lakehouse-1": Format(bundle.LakehouseManifest, _FIRST_TABLES),
    bundle.OWN_VERSION: OWN,
}
