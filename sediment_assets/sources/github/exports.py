"""What `gh pr list --json`, `gh issue list --json` and `gh run list --json` print."""

import logging
import re
from collections import Counter
from collections.abc import Iterator

from sediment_assets.facts.records import Reading, Source
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.github.fields import Found, ci_result, facts_of, run_facts
from sediment_assets.sources.reader import Reader

PULL_COMMAND = (
    "gh pr list --state all --limit 5000 --json number,url,title,body,state,isDraft,author,createdAt,updatedAt,"
    "closedAt,mergedAt,mergeCommit,headRefName,headRefOid,baseRefName,reviews,closingIssuesReferences"
)
RUN_COMMAND = (
    "gh run list --limit 1000 --json databaseId,attempt,workflowDatabaseId,workflowName,headSha,headBranch,event,"
    "status,conclusion,createdAt,updatedAt,url"
)
TICKET_COMMAND = "gh issue list --state all --limit 5000 --json number,url,title,body,updatedAt"
DEFAULT_LIMITS = {PULL_COMMAND: 30, TICKET_COMMAND: 30, RUN_COMMAND: 20}
NESTED_LIMIT = 100
_WANTED = {"mergedAt", "mergeCommit", "baseRefName", "body", "reviews"}
_OF_PULLS = _WANTED | {"title", "state", "closedAt", "labels", "headRefName", "headRefOid", "closingIssuesReferences"}
_OF_RUNS = {"workflowName", "workflowDatabaseId", "headSha", "headBranch", "conclusion", "displayTitle"}
log = logging.getLogger("sediment")


def _is_run(item: Row) -> bool:
    return bool(item.keys() & _OF_RUNS and item.keys() & {"databaseId", "url", "status", "event"})


def recognises(source: Source) -> bool:
    return any(_is_run(item) or (item.keys() & {"number", "url"} and item.keys() & _OF_PULLS) for item in source.head)


def _require(item: Row, command: str, *fields: str) -> None:
    if lacking := [field for field in fields if field not in item]:
        raise ValueError(f"it lacks {', '.join(lacking)}; export again with `{command}`")


def _place(url: str, kind: str) -> Row:
    """An export names its repository nowhere else."""
    if not (found := re.match(rf"https?://([^/:]+)(?::\d+)?/([^/]+/[^/]+)/{kind}/\d", url)):
        raise ValueError(f"its url does not have the form https://HOST/OWNER/NAME/{kind}/NUMBER")
    return {"host": found[1], "repo": found[2]}


def _time(text: str | None) -> str | None:
    """`gh` prints Go's zero time for some that are absent."""
    return None if not text or text.startswith("0001-") else text


def _account(role: str, account: Row | None) -> Row:
    login = (account or {}).get("login") or ""
    is_bot = (account or {}).get("is_bot") or login.startswith("app/") or login.endswith("[bot]")
    return {role: login.removeprefix("app/") or None, f"{role}_is_bot": is_bot}


def _message(commit: Row) -> str:
    """GitHub cuts a long subject with an ellipsis, and opens the body with the rest."""
    headline, body = commit.get("messageHeadline", ""), commit.get("messageBody", "")
    return headline[:-1] + body[1:] if headline[-1:] == body[:1] == "…" else f"{headline}\n\n{body}".strip()


def _pull_facts(pull: Row) -> Found:
    merged_at, closed_at = _time(pull.get("mergedAt")), _time(pull.get("closedAt"))
    settled = merged_at or pull.keys() >= {"mergedAt", "closedAt"}
    _require(pull, PULL_COMMAND, "number", "url", *([] if settled else ["state"]))
    key = _place(pull["url"], "pull") | {"pr_number": pull["number"]}
    state = "merged" if merged_at else pull.get("state", "closed" if closed_at else "open").lower()
    reviews, commits, issues = map(pull.get, ("reviews", "commits", "closingIssuesReferences"))
    for review in reviews or ():
        verdict = {"state": review["state"].lower(), "submitted_at": _time(review.get("submittedAt"))}
        verdict["commit_sha"] = (review.get("commit") or {}).get("oid") or None
        yield "pull_request_reviews", key | _account("reviewer", review.get("author")) | verdict
    fields = {
        "state": state,
        "draft": pull.get("isDraft"),
        "title": pull.get("title"),
        "body": pull.get("body"),
        "created_at": _time(pull.get("createdAt")),
        "updated_at": _time(pull.get("updatedAt")),
        "closed_at": closed_at,
        "merged_at": merged_at,
        "merge_commit_sha": (pull.get("mergeCommit") or {}).get("oid") if state == "merged" else None,
        "head_ref": pull.get("headRefName") or None,
        "head_sha": pull.get("headRefOid") or None,
        "base_ref": pull.get("baseRefName") or None,
        "base_sha": pull.get("baseRefOid") or None,
        "commits": commits and [{"sha": commit["oid"], "message": _message(commit)} for commit in commits],
        "closing_issues": issues
        and [{"repo": _place(issue["url"], "issues")["repo"], "number": issue["number"]} for issue in issues],
        "reviews_supplied": reviews is not None and len(reviews) != NESTED_LIMIT,
    }
    yield "pull_request_states", key | _account("author", pull.get("author")) | fields


def _ticket_facts(issue: Row) -> Found:
    _require(issue, TICKET_COMMAND, "number", "body")
    fields = {"title": issue.get("title"), "body": issue["body"] or "", "updated_at": _time(issue.get("updatedAt"))}
    yield "ticket_versions", _place(issue["url"], "issues") | {"number": issue["number"]} | fields


def _run_facts(run: Row) -> Found:
    _require(run, RUN_COMMAND, "databaseId", "url", "headSha", "conclusion")
    fields = {
        "repo": _place(run["url"], "actions/runs")["repo"],
        "run_id": str(run["databaseId"]),
        "run_attempt": run.get("attempt") or None,
        "commit_sha": run["headSha"],
        "branch": run.get("headBranch") or "",
        "workflow_name": run.get("workflowName") or "",
        "workflow_id": str(run.get("workflowDatabaseId") or "") or None,
        "run_url": run["url"],
        "source_event_type": "github.run_list",
    }
    return run_facts(
        fields | ci_result(run["conclusion"]), run.get("event"), run.get("updatedAt") or run.get("createdAt")
    )


def read(source: Source) -> Iterator[Reading]:
    rows: Counter[str] = Counter()
    lacking: set[str] = set()

    def take(item: Row) -> Found:
        is_ticket = re.search(r"/issues/\d+$", str(item.get("url")))
        command = RUN_COMMAND if _is_run(item) else TICKET_COMMAND if is_ticket else PULL_COMMAND
        rows[command] += 1
        facts = list({RUN_COMMAND: _run_facts, TICKET_COMMAND: _ticket_facts, PULL_COMMAND: _pull_facts}[command](item))
        lacking.update(_WANTED - item.keys() if command == PULL_COMMAND else ())
        return iter(facts)

    yield from facts_of(source, take)
    if lacking:
        fields = ", ".join(sorted(lacking))
        log.warning("%s lacks %s, so outcomes are less sure; export again with `%s`", source.name, fields, PULL_COMMAND)
    for command, count in rows.items():
        if count == DEFAULT_LIMITS[command]:
            log.warning("%s has %d rows, where `gh` stops by default; `%s` gives more", source.name, count, command)


READER = Reader("github-exports", recognises, read)
