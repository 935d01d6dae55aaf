"""The tables of each version of the bundle.

To carry another table, add a format with a new version. The earlier ones stay, so that their bundles still open.
"""

from typing import NamedTuple

from sediment_assets.engine.table import Table
from sediment_assets.export.bundle import shapes
from sediment_assets.facts.agent import InferenceCall
from sediment_assets.facts.forge import RepositoryRename
from sediment_assets.frames import CALL
from sediment_assets.shapes.shape import Shape
from sediment_assets.tables.attribution.attributed_completions import AttributedCompletion, attributed_completions
from sediment_assets.tables.attribution.edit_survivals import edit_survivals
from sediment_assets.tables.attribution.rollouts import Rollout, rollouts
from sediment_assets.tables.git.ci_resolutions import RunningCommit, running_commits
from sediment_assets.tables.git.repositories import repository_evidence
from sediment_assets.tables.outcomes.standings import CallStanding, SessionStanding, call_standings, session_standings
from sediment_assets.tables.outcomes.undone_work import UndoneCommit, undone_commits
from sediment_assets.tables.sessions.judged_edits import EDIT, judged_edits
from sediment_assets.tables.sessions.offered_tools import offered_tools
from sediment_assets.tables.sessions.replies import replies
from sediment_assets.tables.sessions.requests import OfferedTools
from sediment_assets.tables.sessions.session_splits import SessionSplit, session_splits
from sediment_assets.tables.tasks.passed import PassedTask, passed_tasks
from sediment_assets.tables.training.traits import SessionTraits, session_traits

MANIFEST = "manifest.json"
COMPLETIONS, ROLLOUTS, CALLS = "attributed_completions", "rollouts", "inference_calls"
SPLITS, TASKS = "session_splits", "passed_tasks"
TRAITS = "session_traits"
IDENTITIES, EVIDENCE, RENAMES = "inference_call_identities", "repository_identities", "repository_renames"


class BundleTable(NamedTuple):
    shape: type[Shape]
    key: list[str]
    """The columns that name a row."""
    source: Table | None = None
    """The step that gives the rows. Without one, they are the facts of the table's name."""
    order: list[str] | None = None
    """The order in the file, if it is not the step's."""
    unit: str | None = None
    """What a row is called in `excluded`, if it is about one call and follows that call into or out of the cohort."""


class Format(NamedTuple):
    manifest: type[shapes.BundleManifest]
    tables: dict[str, BundleTable]


_FILE = ["repo", "repository_identity", "commit_sha", "file_path"]
_SEED_TABLES = {
    COMPLETIONS: BundleTable(
        AttributedCompletion, ["session_id", CALL, *_FILE], attributed_completions, unit="attributed_completion"
    ),
    ROLLOUTS: BundleTable(Rollout, ["session_id"], rollouts),
    CALLS: BundleTable(InferenceCall, [CALL], order=["observed_at", CALL]),
    IDENTITIES: BundleTable(shapes.InferenceCallIdentity, [CALL], replies),
    EVIDENCE: BundleTable(
        shapes.RepositoryIdentityEvidence, ["source_table", "source_fact_id", "role"], repository_evidence
    ),
    RENAMES: BundleTable(RepositoryRename, ["rename_id"], order=["captured_at", "rename_id"]),
}
_KEYED_FILE = ["repository", "commit_sha", "file_path"]
_EDIT_TABLES = _SEED_TABLES | {
    COMPLETIONS: _SEED_TABLES[COMPLETIONS]._replace(shape=shapes.KeyedCompletion, key=[CALL, *_KEYED_FILE]),
    ROLLOUTS: _SEED_TABLES[ROLLOUTS]._replace(shape=shapes.KeyedRollout),
    SPLITS: BundleTable(SessionSplit, ["session_id"], session_splits),
    "judged_edits": BundleTable(shapes.JudgedEdit, EDIT, judged_edits, unit="judged_edit"),
    "edit_survivals": BundleTable(shapes.KeyedSurvival, [*EDIT, *_KEYED_FILE], edit_survivals, unit="edit_survival"),
}
_FIRST_TABLES = _EDIT_TABLES | {"undone_calls": BundleTable(shapes.UndoneCall, [CALL], unit="undone_call")}
_SECOND_TABLES = _EDIT_TABLES | {
    "call_standings": BundleTable(CallStanding, [CALL], call_standings, unit="call_standing"),
    "session_standings": BundleTable(SessionStanding, ["session_id"], session_standings),
    "undone_commits": BundleTable(UndoneCommit, ["repository", "commit_sha"], undone_commits),
    "running_commits": BundleTable(RunningCommit, ["commit_sha"], running_commits),
    "offered_tools": BundleTable(OfferedTools, ["definitions_id"], offered_tools),
}
_OWN_TABLES = _SECOND_TABLES | {
    TASKS: BundleTable(PassedTask, ["instance_id"], passed_tasks),
    TRAITS: BundleTable(SessionTraits, ["session_id"], session_traits),
}
SEED, OWN = Format(shapes.BundleManifest, _SEED_TABLES), Format(shapes.LakehouseManifest, _OWN_TABLES)
FORMATS: dict[int | str, Format] = {
    shapes.SEED_VERSION: SEED,
    "lakehouse-1": Format(shapes.LakehouseManifest, _FIRST_TABLES),
    "lakehouse-2": Format(shapes.LakehouseManifest, _SECOND_TABLES),
    shapes.OWN_VERSION: OWN,
}
