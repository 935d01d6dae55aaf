"""Field types that several shapes share: their validation, normal form and meaning."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BeforeValidator, Field

from sediment_assets.shapes.shape import Stored, about

GatewayProvider = Literal["litellm", "portkey", "helicone", "unknown"]
AgentHarness = Literal["claude-code", "copilot", "codex", "cursor", "pi", "gemini-cli", "opencode"]
InteractionMode = Literal["agent", "inline"]
CIProvider = Literal["github_actions", "jenkins", "gitlab_ci", "circleci", "buildkite", "other"]
CIResult = Literal["passed", "failed", "error", "timed_out", "cancelled", "skipped", "neutral", "unknown"]
ForgeProvider = Literal["github"]

_UNCLEAN = re.compile("[\0\ud800-\udfff]")
_HOST_LABEL = r"[a-z0-9](?:[a-z0-9-]{0,61}[a-z0-9])?"


def _clean(text: str) -> str:
    if not text.isprintable() and _UNCLEAN.search(text):
        raise ValueError("must not hold NUL or a lone surrogate")
    return text


def _not_blank(text: str) -> str:
    if not text.strip():
        raise ValueError("must not be blank")
    return text


def _matching(pattern: str, expected: str) -> AfterValidator:
    """Check a pattern, and give the text in lower case."""
    matches = re.compile(pattern, re.ASCII | re.IGNORECASE).fullmatch

    def check(text: str) -> str:
        if not matches(text):
            raise ValueError(f"must be {expected}")
        return text.lower()

    return AfterValidator(check)


def _slug(text: str) -> str:
    if text and not re.fullmatch("[^/]+/[^/]+", text):
        raise ValueError("must have the form owner/name")
    return text.lower()


def _branch(text: str) -> str:
    while text.startswith("refs/heads/"):
        text = text.removeprefix("refs/heads/").strip()
    return text


def _utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("must lie in the years 1 to 9999 in UTC") from None


def _integer(value: Any) -> Any:
    if type(value) is not int:
        raise ValueError("must be an integer, without quotes or a decimal point")
    return value


def at_most(limit: int) -> AfterValidator:
    """A length limit that, unlike Pydantic's, accepts lone surrogates."""

    def check(text: str) -> str:
        if len(text) > limit:
            raise ValueError(f"must have at most {limit} characters")
        return text

    return AfterValidator(check)


TRIMMED = AfterValidator(str.strip)
NOT_BLANK = AfterValidator(_not_blank)
INTEGER = BeforeValidator(_integer)

Content = Annotated[str, Stored.ESCAPED]
Label = Annotated[Content, TRIMMED, NOT_BLANK]
Verbatim = Annotated[str, AfterValidator(_clean)]
Trimmed = Annotated[Verbatim, TRIMMED]
Id = Annotated[Trimmed, NOT_BLANK]
SlugOrEmpty = Annotated[Trimmed, AfterValidator(_slug)]
Slug = Annotated[SlugOrEmpty, NOT_BLANK]
BranchOrEmpty = Annotated[Trimmed, AfterValidator(_branch)]
Branch = Annotated[BranchOrEmpty, NOT_BLANK]
Sha = Annotated[str, TRIMMED, _matching("[0-9a-f]{40}|[0-9a-f]{64}", "a full commit id of 40 or 64 hex digits")]
Host = Annotated[str, at_most(253), _matching(rf"{_HOST_LABEL}(?:\.{_HOST_LABEL})*", "a host name without a port")]
RepositoryId = Annotated[str, _matching("[1-9][0-9]{0,19}", "a string of 1 to 20 digits without a leading zero")]
Count = Annotated[int, Field(ge=0, lt=2**63)]
StrictCount = Annotated[int, Field(ge=0, lt=2**63, strict=True)]
Ordinal = Annotated[int, Field(ge=1, lt=2**63, strict=True)]
Share = Annotated[float, Field(ge=0, le=1, allow_inf_nan=False)]
Time = Annotated[AwareDatetime, AfterValidator(_utc)]
JsonValue = Annotated[Any, Stored.JSON]
JsonObject = Annotated[dict[str, Any], Stored.JSON]

OrgId = Annotated[
    str,
    _matching("[a-z0-9][a-z0-9._-]{0,63}", "1 to 64 of a-z 0-9 . _ -, starting with a letter or digit"),
    about("The organisation, in lower case."),
]
SessionId = Annotated[Id, about("The agent conversation.")]
CallId = Annotated[Id, about("The inference call.")]
UserId = Annotated[Id | None, about("The developer, if the source names one.")]
Harness = Annotated[AgentHarness, about("The coding agent.")]
CommitSha = Annotated[Sha, about("The commit's full id.")]
Repo = Annotated[Slug, about("The repository's name, as owner/name in lower case.")]
PullNumber = Annotated[Ordinal, about("The pull request's number in its repository.")]
WorkflowName = Annotated[Content, TRIMMED, about("What the CI system calls the workflow.")]
WorkflowPath = Annotated[Trimmed | None, about("The file that defines the workflow, if known.")]
