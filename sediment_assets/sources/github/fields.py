"""What GitHub's formats have in common."""

from collections.abc import Callable, Iterator

from sediment_assets.facts.records import Ignored, Line, Reading, Record, Source
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.json_objects import read_objects

Found = Iterator[tuple[str, Row] | Ignored]
"""The table and the fields of each fact in an object."""

_RESULTS = {"success": "passed", "failure": "failed", "startup_failure": "error"}
_SAME_WORD = ("timed_out", "cancelled", "skipped", "neutral")
_TESTS_A_CHANGE = ("push", "pull_request", "merge_group", "workflow_dispatch", None)


def ci_result(conclusion: str | None) -> Row:
    word = (conclusion or "").lower()
    result = word if word in _SAME_WORD else _RESULTS.get(word, "unknown")
    return {"provider": "github_actions", "result": result, "provider_result": word or None}


def run_facts(fields: Row, event: str | None, ended_at: str | None) -> Found:
    """A run that a timer, a comment or an outside event started names the default branch's tip, whatever it tests."""
    if event not in _TESTS_A_CHANGE:
        yield Ignored(f"GitHub run started by {event}")
    elif not fields["provider_result"]:
        yield "ci_starts", {"run_id": fields["run_id"], "commit_sha": fields["commit_sha"]} | captured(ended_at)
    else:
        yield "ci_outcomes", fields | captured(ended_at)


def captured(moment: str | int | None) -> Row:
    """Windows are measured from a fact's capture, so one that is read late takes its source's time."""
    return {"captured_at": moment} if moment else {}


def facts_of(source: Source, take: Callable[[Row], Found]) -> Iterator[Reading]:
    """All the facts of each object, or none if it is not of the form that GitHub documents."""

    def readings(item: Row, line: Line) -> list[Reading]:
        return [fact if isinstance(fact, Ignored) else Record(*fact, line) for fact in take(item)]

    return read_objects(source, "GitHub", readings)
