"""Commits as tasks whose tests were run: they fail before the change, and pass after it."""

from typing import Annotated, Literal

import polars as pl

from sediment_assets.engine.publishing.cleaning import exported
from sediment_assets.engine.services import Contents, Memo
from sediment_assets.engine.table import Otherwise
from sediment_assets.facts.messages import Messages
from sediment_assets.facts.suites import Recipe
from sediment_assets.frames import Derived, attach, derived, sift
from sediment_assets.policy.policy import RedactionPolicy, SplitPolicy
from sediment_assets.shapes.codec import Row
from sediment_assets.shapes.scalars import CommitSha, Content, Id, Repo, Sha
from sediment_assets.shapes.shape import Shape, Stamp, about
from sediment_assets.tables.fields import Split, Stamped
from sediment_assets.tables.git.diffs import (
    RANGE,
    UNREAD_FILES,
    patch_fault,
    range_patches,
    renamed_from,
    split_sections,
)
from sediment_assets.tables.git.repositories import named
from sediment_assets.tables.git.roles import is_test
from sediment_assets.tables.sessions.session_splits import side_at, sides
from sediment_assets.tables.tasks.flags import Flag, documents, flags_of, unstated_names
from sediment_assets.tables.tasks.statements import with_statements
from sediment_assets.tables.training.declaration import training_table
from sediment_assets.tables.training.fields import METADATA, SCHEMA_ID
from sediment_assets.tables.training.needs import verified_commits

SKIPS = UNREAD_FILES | {
    "reference_patch_unavailable": "Git cannot give the whole patch.",
    "file_changes_role": "The commit renames a file into or out of the tests, so its patch cannot be cut in two.",
    "no_statement": "No person asked for the commit, and its message says nothing of its change.",
    "changed_by_redaction": "Redaction would change one of the patches, or the id of every fail-to-pass test.",
    "repeated_task": "An earlier commit has the same fail-to-pass tests and the same change to them, as a copy does.",
}
UNASKED = Otherwise("states_no_task", "The call was not the first to be sent words that state a verified task.")
UNSAFE_IN_ID = r"[^A-Za-z0-9_.-]"
"""What a folder's or a container's name cannot hold."""
_CUT = pl.Schema(dict.fromkeys(["patch", "test_patch", "fault"], pl.String()))
_FLAGS = pl.Schema(dict.fromkeys(["flags", "unstated_names"], pl.List(pl.String)))

TestPatch = Annotated[Content, about("The commit's change to the tests and their configuration.")]
FailToPass = Annotated[list[Content], about("The tests that pass only once the patch is applied, sorted.")]
PassToPass = Annotated[list[Content], about("The tests that pass both before and after, sorted.")]
Commands = Annotated[Recipe, about("The commands that set up and ran the tests.")]


class VerifiedTaskMetadata(Shape, schema="training-rows/verified-task-metadata/v1", own=True):
    """The evidence for a task."""

    verification_id: Id = about("The verification that ran its tests, on the machine of whoever asked for it.")
    inference_call_ids: list[Id] = about("The calls that were first sent the person's words, sorted.")
    commit_message: Content | None = about("The commit's message, without its trailers.")
    unstated_names: list[Content] = about("The new names that the tests need and the statement lacks, sorted.")
    seconds: float = about("How long one run of all the tests took.")
    split: Split
    provenance: Annotated[Stamped, Stamp("1")]
    schema_id: Annotated[Literal["urn:sediment-lakehouse:schemas/training-rows/verified-task/v1.json"], SCHEMA_ID]


class VerifiedTask(Shape, schema="training-rows/verified-task/v1", own=True):
    """A commit as a task, with the tests that tell whether a patch solves it."""

    task_id: Id = about("The repository's name and the start of the commit's id.")
    repo: Repo
    commit: CommitSha
    base_commit: Sha = about("Its parent, from which a solver starts.")
    statement: Content = about("What to do.")
    statement_source: Literal["user", "pull_request", "commit"] = about("Whose words those are.")
    patch: Content = about("The reference solution: the commit's change to all but the tests and their configuration.")
    test_patch: TestPatch
    FAIL_TO_PASS: FailToPass
    PASS_TO_PASS: PassToPass
    flags: list[Flag] = about("What may make the task unfair, or too easy.")
    recipe: Commands
    metadata: Annotated[VerifiedTaskMetadata, METADATA]


def _cut(whole: str | None) -> tuple[str, str, str | None]:
    """The patch, the test patch, and why they do not make up the whole."""
    parts, fault = {False: "", True: ""}, None if whole is not None else "reference_patch_unavailable"
    for path, _, text, unread in split_sections(whole or ""):
        moved = is_test(renamed_from(text or "") or path) != is_test(path)
        fault = fault or unread or ("file_changes_role" if moved else None)
        parts[is_test(path)] += text or ""
    return parts[False], parts[True], fault


def _with_patches(rows: pl.DataFrame, contents: Contents, memo: Memo) -> Derived:
    spans = rows.with_columns(base="base_commit", head="commit_sha")
    whole = attach(spans, range_patches(spans, contents, memo), RANGE)["patch"]
    rows = rows.hstack(pl.DataFrame(map(_cut, whole), _CUT, orient="row"))
    return sift(rows, "commit", pl.col("fault"), patch_fault(pl.col("patch") + pl.col("test_patch"), upstream=False))


def _as_published(
    rows: pl.DataFrame, messages: Messages, policy: RedactionPolicy | None, terms: pl.DataFrame
) -> pl.DataFrame:
    """A test whose id would be redacted could never be seen to pass, and neither could one that is not one line."""

    def is_plain(texts: pl.Series) -> pl.Series:
        return texts == (exported(texts, messages, policy, terms) if policy else texts)

    ids = pl.concat([rows["fail_to_pass"].explode(), rows["pass_to_pass"].explode()]).drop_nulls().unique()
    kept = ids.filter(is_plain(ids) & ~ids.str.contains(r"[\r\n]|^\s|\s$"))
    listed = pl.element().filter(pl.element().is_in(kept.implode()))
    return rows.with_columns(
        FAIL_TO_PASS=pl.col("fail_to_pass").list.eval(listed),
        PASS_TO_PASS=pl.col("pass_to_pass").list.eval(listed),
        redacted=~(is_plain(rows["patch"]) & is_plain(rows["test_patch"])),
    ).drop("fail_to_pass", "pass_to_pass")


def _flags(task: Row, contents: Contents) -> tuple[list[Flag], list[str]]:
    statement, patch, test_patch = task["statement"], task["patch"], task["test_patch"]
    changed = {section.file_path for section in split_sections(patch + test_patch)}
    places = [(task["base_commit"], path) for path in sorted(changed | documents(statement))]
    held = contents.files(task["repository"], places)
    before = {path: (content or b"").decode(errors="replace") for found, content in held for _, path in found}
    names = unstated_names(statement, patch, test_patch, before)
    return flags_of(statement, patch, names, known=changed | before.keys()), names


def _side(rows: pl.DataFrame, session_sides: pl.DataFrame, holdout_cut: pl.DataFrame, policy: SplitPolicy) -> pl.Expr:
    """That of a commit with no session. With no session at all to set the cut, a repository's tasks set their own."""
    if policy.by != "time":
        return pl.lit(sides(rows["commit_sha"], policy))
    if policy.cut or session_sides.height:
        return side_at(pl.col("committed_at"), holdout_cut)
    newer = (pl.col("place").rank(descending=True) / pl.len()).over("repository")
    return pl.when(newer.round(9) <= policy.eval_fraction).then(pl.lit("eval")).otherwise(pl.lit("train"))


@training_table(
    VerifiedTask,
    scope="org",
    key=["task_id"],
    skips=SKIPS,
    patches=True,
    needs=[verified_commits],
    otherwise=[UNASKED],
)
def verified_tasks(
    task_candidates: pl.DataFrame,
    task_asks: pl.DataFrame,
    landings: pl.DataFrame,
    repositories: pl.DataFrame,
    session_sides: pl.DataFrame,
    holdout_cut: pl.DataFrame,
    private_terms: pl.DataFrame,
    split_policy: SplitPolicy,
    messages: Messages,
    contents: Contents,
    memo: Memo,
    redaction_policy: RedactionPolicy | None,
) -> Derived:
    """One task per verified commit that makes tests pass: its statement, reference patch, test patch and test lists."""
    rows, uncut = _with_patches(named(task_candidates, repositories), contents, memo)
    rows = with_statements(
        _as_published(rows, messages, redaction_policy, private_terms), task_asks, landings, contents
    )
    altered = pl.col("redacted") | (pl.col("FAIL_TO_PASS").list.len() == 0)
    rows, unfit = sift(rows, "commit", no_statement=pl.col("statement").is_null(), changed_by_redaction=altered)
    tested = pl.struct("repository", "FAIL_TO_PASS", pl.col("test_patch").str.extract_all(r"(?m)^[+-].*"))
    rows, copies = sift(rows, "commit", repeated_task=~tested.is_first_distinct())
    flags = [_flags(task, contents) for task in rows.iter_rows(named=True)]
    rows = rows.hstack(pl.DataFrame(flags, _FLAGS, orient="row"))
    name = pl.col("repo").str.replace_all("/", "__").str.replace_all(UNSAFE_IN_ID, "-")
    rows = attach(rows, session_sides.select("session_id", "split"), "session_id").with_columns(
        task_id=pl.concat_str(name, pl.col("commit_sha").str.head(12), separator="-"),
        commit="commit_sha",
        observed_at="committed_at",
        split=pl.coalesce("split", _side(rows, session_sides, holdout_cut, split_policy)),
    )
    return derived(rows.drop("place"), uncut, unfit, copies)
