"""The settings that shape derived rows, and the digest that names them."""

import hashlib
from datetime import UTC, datetime
from typing import Annotated, Any, Final, Literal, Self, get_args

from pydantic import BeforeValidator, ConfigDict, Field, FiniteFloat, NonNegativeInt, model_serializer, model_validator

from sediment_assets.shapes.scalars import INTEGER
from sediment_assets.shapes.shape import Shape, about
from sediment_assets.shapes.text import canonical

THOROUGH: Final = "thorough"
UPSTREAM: Final = "sediment-0.6.1"
UPSTREAM_KEYS = ("schema_version", "attribution", "split")

Number = Annotated[int | float, Field(ge=0, le=1)]  # 0 stays 0 and 0.0 stays 0.0: their digests differ upstream
Positive = Annotated[int, Field(ge=1)]
LinkKind = Literal["sediment_note", "git_ai_note", "entire_trailer", "printed_sha"]

_FORMAT_1_SWITCHES = {
    *("whole_pushes", "all_languages", "skip_refused", "keep_related", "decisions_by_file", "secrets"),
    *("ci", "rollouts", "training", "repositories", "matched_links", "skip_reverted"),
}


class Section(Shape):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


def _own(description: str, default: Any) -> Any:
    """A key that Sediment 0.6.1 lacks, and so may be absent from a document."""
    return about(description, default=default, exclude_if=lambda value: value is None)


def _further(description: str, default: Section) -> Any:
    """A section that a document has only if it is set, so that the others keep their digests."""
    return about(description, default=default, exclude_if=lambda value: value in (None, default))


def _moment(value: Any) -> str:
    """A TOML date or time, or its text, in one spelling. Without an offset it is in UTC."""
    moment = datetime.fromisoformat(str(value))
    return moment.replace(tzinfo=moment.tzinfo or UTC).astimezone(UTC).isoformat()


class NotesPolicy(Section):
    min_similarity: Number = about("The least token overlap for a call of a noted session.", default=0.3)
    lookback_window_minutes: Positive = about("How long before the push such a call may lie.", default=10080)


class JaccardPolicy(Section):
    min_similarity: Number = about("The least token overlap for any other call.", default=0.7)
    lookback_window_minutes: Positive = about("How long before the push such a call may lie.", default=60)


class AttributionPolicy(Section):
    post_push_grace_period_minutes: int = about("How long after the push a call may lie.", default=10, ge=0)
    max_commits_per_push: Positive = about(
        "How many of a push's newest commits `sediment-0.6.1` reads. `thorough` reads all.", default=20
    )
    git_notes: NotesPolicy = Field(default_factory=NotesPolicy)
    jaccard: JaccardPolicy = Field(default_factory=JaccardPolicy)


class SplitPolicy(Section):
    eval_fraction: int | float = about("The share of sessions that is held out.", default=0.1, ge=0, le=0.5)
    by: Literal["time", "hash"] | None = _own("Hold out the newest sessions, or choose by a hash of their ids.", None)
    cut: Annotated[str, BeforeValidator(_moment)] | None = _own(
        "A date or time. Sessions that begin then or later are held out, whatever their share.", None
    )

    @model_validator(mode="after")
    def _cut_by_time(self) -> Self:
        if self.cut and (self.by == "hash" or not self.eval_fraction):
            raise ValueError("a cut needs by = 'time', and an eval_fraction above 0")
        return self


class AbandonmentPolicy(Section):
    grace_horizon_days: Positive = about("How long accepted edits may wait for a commit.", default=14)


class SurvivalPolicy(Section):
    lookback_days: Positive = about("How long before a commit an edit that it carries may lie.", default=60)
    clock_skew_minutes: int = about("How long after the commit, since clocks differ.", default=2, ge=0)


class LinksPolicy(Section):
    kinds: list[LinkKind] = about("The records that tie a session to a commit.", default=list(get_args(LinkKind)))


class RewardsPolicy(Section):
    merged_clean: FiniteFloat = about("The reward of a merge with no changes requested.", default=1.0)
    merged_with_changes: FiniteFloat = about("The reward of a merge after requested changes.", default=0.7)
    closed_unmerged: FiniteFloat = about("The reward of a pull request that was closed and never landed.", default=0.0)
    reverted: FiniteFloat = about("The reward of a merge that a revert undoes.", default=-1.0)
    provisional_days: NonNegativeInt = about("For how long a merge is marked as provisional.", default=30)
    landing_branches: list[str] = about(
        "Patterns of the branches where work lands, beside the default one. Any other base is a stacked branch.",
        default=[
            *("main", "master", "trunk", "dev", "develop", "next", "staging"),
            *("prod*", "release*", "stable*", "v[0-9]*", "*.x"),
        ],
    )
    count_bot_reviews: bool = about("Count the reviews of accounts that are marked as bots.", default=False)
    ignored_reviewers: list[str] = about(
        "Logins whose reviews never count, since `gh` does not mark every bot.",
        default=["coderabbitai", "copilot-pull-request-reviewer", "gemini-code-assist", "github-actions"],
    )
    ticket_links: bool = about("Link a pull request with no other session by its tickets.", default=True)


Commands = Annotated[list[Annotated[str, Field(pattern=r"\S")]], Field(default=[])]


class ChecksPolicy(Section):
    test: Commands = about("A team's own commands that run tests, by their first words. `*` matches any text.")
    lint: Commands = about("Those that lint.")
    types: Commands = about("Those that check types.")
    build: Commands = about("Those that build.")
    ignore: Commands = about("Commands that are no checks, whatever their names suggest.")


class RedactionPolicy(Section):
    home_names: bool = about("Replace work folders, people's names and e-mail addresses by stand-ins.", default=True)


class FilesPolicy(Section):
    """Files that a policy names. The lakehouse keeps what they hold, and its digest is a part of the policy."""

    files: list[str]
    digest: str | None = _own("The SHA-256 of what the files hold. It is filled in for you.", None)


class EvaluationPolicy(FilesPolicy):
    files: list[str] = about("Your own evaluation set. Rows that overlap it are left out.", default=[])


class ToolsPolicy(FilesPolicy):
    files: list[str] = about("JSON lists of tool definitions, for calls whose source recorded none.", default=[])


class TablesPolicy(Section):
    unbuilt: list[str] = about("Training tables to leave without rows. The other tables stay as they are.", default=[])


def _without_switches(document: dict[str, Any]) -> dict[str, Any]:
    return {
        key: _without_switches(value) if isinstance(value, dict) else value
        for key, value in document.items()
        if key not in _FORMAT_1_SWITCHES
    }


class Policy(Section):
    """Which rules apply, and the values that teams can differ on. Without `extends`, the rules are Sediment 0.6.1's."""

    schema_version: Annotated[Literal[1], INTEGER] = about("The version of the file format.")
    extends: Literal["thorough", "sediment-0.6.1"] = _own("The shipped policy whose rules apply.", THOROUGH)
    attribution: AttributionPolicy = Field(default_factory=AttributionPolicy)
    split: SplitPolicy = Field(default_factory=SplitPolicy)
    abandonment: AbandonmentPolicy | None = _own("When accepted work counts as abandoned.", AbandonmentPolicy())
    survival: SurvivalPolicy | None = _own("How the lines of an edit are followed into commits.", SurvivalPolicy())
    links: LinksPolicy | None = _own("How sessions are tied to commits.", LinksPolicy())
    rewards: RewardsPolicy = _own("How pull requests are judged and rewarded.", RewardsPolicy())
    redaction: RedactionPolicy | None = _own("What is redacted beside secrets.", RedactionPolicy())
    checks: ChecksPolicy | None = _further("Which further commands are checks.", ChecksPolicy())
    evaluation: EvaluationPolicy = _further("What no row may overlap.", EvaluationPolicy())
    tools: ToolsPolicy = _further("The tools of calls that have none on record.", ToolsPolicy())
    tables: TablesPolicy = _further("Which tables are filled.", TablesPolicy())

    _format_1_document: dict[str, Any] | None = None

    @model_validator(mode="wrap")
    @classmethod
    def _from_document(cls, given: Any, handler: Any) -> Self:
        """A stored document stays the policy's identity, so a digest never changes its meaning."""
        policy: Self
        if not isinstance(given, dict) or given.get("extends", UPSTREAM) != UPSTREAM:
            policy = handler(given)
        elif "extends" in given or (_without_switches(given) == given and not given.keys() - set(UPSTREAM_KEYS)):
            if foreign := sorted(given.keys() - {"extends", *UPSTREAM_KEYS}):
                raise ValueError(f"{foreign[0]} is not a key of {UPSTREAM}")
            off = dict.fromkeys(["abandonment", "survival", "links", "redaction", "checks"])
            policy = handler(given | off | {"extends": UPSTREAM})
            if foreign := sorted(policy.split.model_fields_set - {"eval_fraction"}):
                raise ValueError(f"split.{foreign[0]} is not a key of {UPSTREAM}")
        else:
            policy = handler(_without_switches(given))
            policy._format_1_document = given
        return policy

    @model_serializer(mode="wrap")
    def _to_document(self, handler: Any) -> Any:
        document = self._format_1_document or handler(self)
        return {key: document[key] for key in UPSTREAM_KEYS} if self.upstream else document

    @classmethod
    def shipped(cls, name: str = THOROUGH) -> Self:
        return cls.model_validate({"schema_version": 1, "extends": name}).resolved()

    def resolved(self) -> Self:
        """With `thorough`'s holdout, where it states no other. A stored document without `split.by` means the hash."""
        if self.upstream:
            return self
        split = {"by": "time", "eval_fraction": 0.2} | self.split.model_dump(exclude_unset=True)
        return self.model_copy(update={"split": SplitPolicy.model_validate(split)})

    @property
    def upstream(self) -> bool:
        """Whether Sediment 0.6.1's rules apply."""
        return self.extends == UPSTREAM

    @property
    def outdated(self) -> bool:
        """Whether it was stored in format 1, with switches. Its builds and bundles open; `as_thorough` is built."""
        return self._format_1_document is not None

    def as_thorough(self) -> Self:
        """Its values, on top of `thorough`."""
        document = _without_switches(self.model_dump()) | {"extends": THOROUGH}
        if document["split"] == SplitPolicy().model_dump():
            del document["split"]
        return self.model_validate(document).resolved()

    @property
    def digest(self) -> str:
        return hashlib.sha256(canonical(self.model_dump()).encode()).hexdigest()


SECTIONS: dict[Any, str] = {
    kind: name
    for name, field in Policy.model_fields.items()
    for kind in get_args(field.annotation) or [field.annotation]
    if isinstance(kind, type) and issubclass(kind, Section)
}
"""A step asks for a section by its type, and is run again only when that section changes."""
