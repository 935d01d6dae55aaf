"""The objects of GitHub's REST API, which webhook bodies also hold."""

from urllib.parse import urlsplit

from sediment_assets.facts.records import Ignored
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.github.fields import Found, captured, ci_result, run_facts


def identity(repository: Row, side: str = "") -> Row:
    host = urlsplit(repository["html_url"]).hostname
    parts = {"provider": "github", "host": host, "id": str(repository["id"])}
    return {f"{side}repo": repository["full_name"].lower()} | {
        f"{side}repository_{name}": part for name, part in parts.items()
    }


def _key(repository: Row, item: Row, number: str = "pr_number") -> Row:
    repo, _, host, repository_id = identity(repository).values()
    return {"host": host, "repo": repo, "repository_id": repository_id, number: item["number"]}


def _account(role: str, user: Row | None) -> Row:
    return {role: user and user["login"], f"{role}_is_bot": (user or {}).get("type") == "Bot"}


def _merge_commit(pull: Row) -> str | None:
    """One that is not merged may name the commit with which GitHub tried the merge."""
    return pull.get("merge_commit_sha") if pull["merged_at"] else None


def state_facts(repository: Row, pull: Row, commits: list[Row] | None = None, reviews_supplied: bool = False) -> Found:
    fields = {
        "state": "merged" if pull["merged_at"] else pull["state"],
        "body": pull.get("body") or "",
        "merge_commit_sha": _merge_commit(pull),
        "commits": commits and [{"sha": commit["sha"], "message": commit["commit"]["message"]} for commit in commits],
        "reviews_supplied": reviews_supplied,
    }
    fields |= {
        name: pull.get(name) for name in ("draft", "title", "created_at", "updated_at", "closed_at", "merged_at")
    }
    yield "pull_request_states", _key(repository, pull) | _account("author", pull.get("user")) | _ends(pull) | fields


def review_facts(repository: Row, pull: Row, review: Row) -> Found:
    fields = {"state": review["state"].lower(), "submitted_at": review.get("submitted_at")}
    fields["commit_sha"] = review.get("commit_id")
    yield "pull_request_reviews", _key(repository, pull) | _account("reviewer", review.get("user")) | fields


def ticket_facts(repository: Row, issue: Row) -> Found:
    fields = {"title": issue.get("title"), "body": issue["body"] or "", "updated_at": issue.get("updated_at")}
    yield "ticket_versions", _key(repository, issue, "number") | fields


def _ends(pull: Row) -> Row:
    return {f"{end}_{part}": pull[end][part] for end in ("head", "base") for part in ("ref", "sha")}


def _seed_facts(table: str, repository: Row, pull: Row, fields: Row) -> Found:
    if not (source := pull["head"]["repo"]):
        yield Ignored(f"{table} of a deleted fork")
    else:
        ends = identity(repository) | identity(source, "head_") | _ends(pull)
        yield table, ends | {"provider": "github", "pr_number": pull["number"]} | fields


def revision_facts(repository: Row, pull: Row, previous_head_sha: str | None = None) -> Found:
    fields = {"previous_head_sha": previous_head_sha} | captured(pull["closed_at"] or pull["updated_at"])
    return _seed_facts("pull_request_revisions", repository, pull, fields)


def merge_facts(repository: Row, pull: Row) -> Found:
    if sha := _merge_commit(pull):
        fields = {"merge_commit_sha": sha, "merged_at": pull["merged_at"]} | captured(pull["merged_at"])
        yield from _seed_facts("pull_request_merges", repository, pull, fields)


def workflow_run_facts(repository: Row, run: Row) -> Found:
    numbers = [pull["number"] for pull in run.get("pull_requests") or () if pull]
    fields = {
        "run_id": str(run["id"]),
        "run_attempt": run.get("run_attempt"),
        "commit_sha": run["head_sha"],
        "branch": run["head_branch"] or "",
        "workflow_name": run.get("name") or "",
        "workflow_id": str(run["workflow_id"]),
        "workflow_path": run.get("path"),
        "run_url": run["html_url"],
        "source_event_type": "github.workflow_run",
        "pr_number": numbers[0] if len(numbers) == 1 else None,
    }
    return run_facts(identity(repository) | fields | ci_result(run["conclusion"]), run["event"], run["updated_at"])


def registration(repository: Row) -> Row:
    return identity(repository) | {name: repository[name] for name in ("default_branch", "clone_url")}


def rename(repository: Row, old_repo: str) -> Row:
    return identity(repository) | {"old_repo": old_repo, "new_repo": repository["full_name"]}


def polled_facts(repository: Row, pull: Row, details: tuple[list[Row], list[Row]] | None) -> Found:
    """`details` are its commits and its reviews, if GitHub has them."""
    commits, reviews = details or (None, [])
    for review in reviews:
        yield from review_facts(repository, pull, review)
    yield from state_facts(repository, pull, commits, reviews_supplied=bool(details))
    yield from revision_facts(repository, pull)
    yield from merge_facts(repository, pull)
