"""Saved webhook bodies. The event's name was a header, so each is recognised by its shape."""

from functools import partial

from sediment_assets.facts.records import Ignored, Source
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.github import rest
from sediment_assets.sources.github.fields import Found, captured, facts_of
from sediment_assets.sources.reader import Reader


def recognises(source: Source) -> bool:
    return any(
        isinstance(body.get("repository"), dict) and body.keys() & {"sender", "action", "after"} for body in source.head
    )


def _push_facts(repository: Row, body: Row) -> Found:
    if not body["ref"].startswith("refs/heads/"):
        yield Ignored("GitHub push of a tag or another ref")
    elif not body["after"].strip("0"):
        yield Ignored("GitHub push that deletes a branch")
    else:
        fields = {"provider": "github", "clone_url": repository["clone_url"], "ref": body["ref"]}
        fields |= {"before_sha": body["before"], "after_sha": body["after"], "forced": body.get("forced", False)}
        yield "pushes", rest.identity(repository) | fields | captured(repository.get("pushed_at"))


def _rename_facts(repository: Row, old_repo: str) -> Found:
    fields = rest.rename(repository, old_repo)
    if old_repo.lower() == fields["new_repo"].lower():
        yield Ignored("GitHub rename that keeps the name")
    else:
        yield "repository_renames", fields | captured(repository.get("updated_at"))


def _body_facts(body: Row) -> Found:
    repository, action = body.get("repository") or {}, body.get("action")
    owner, _, name = repository.get("full_name", "").partition("/")
    match body:
        case {"ref": _, "before": _, "after": _}:
            yield from _push_facts(repository, body)
        case {"review": review, "pull_request": pull}:
            yield from rest.review_facts(repository, pull, review)
        case {"number": _, "pull_request": pull}:
            yield from rest.state_facts(repository, pull)
            if action in ("opened", "synchronize"):
                yield from rest.revision_facts(repository, pull, body.get("before"))
            if action == "closed":
                yield from rest.merge_facts(repository, pull)
        case {"issue": issue} if "comment" not in body and "pull_request" not in issue:
            yield from rest.ticket_facts(repository, issue)
        case {"workflow_run": run}:
            yield from rest.workflow_run_facts(repository, run)
        case {"action": "renamed", "changes": {"repository": {"name": {"from": old}}}}:
            yield from _rename_facts(repository, f"{owner}/{old}")
        case {"action": "transferred", "changes": {"owner": {"from": old}}}:
            yield from _rename_facts(repository, f"{(old.get('user') or old['organization'])['login']}/{name}")
        case _:
            yield Ignored("GitHub event of another kind")


READER = Reader("github-webhooks", recognises, partial(facts_of, take=_body_facts))
