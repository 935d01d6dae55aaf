"""What each page shows. A function has the name of its template, and takes the view and the address's parameters."""

import re
from typing import Any

import polars as pl
from starlette.datastructures import QueryParams

from sediment_assets.browse import commits, reasons, sessions, sets
from sediment_assets.browse.conversations import in_pages, turns_of
from sediment_assets.browse.messages import read
from sediment_assets.browse.reading import reading_of
from sediment_assets.browse.search import index
from sediment_assets.browse.view import PLACE, NotFound, View
from sediment_assets.engine.catalog import TABLES
from sediment_assets.errors import InputError
from sediment_assets.frames import CALL
from sediment_assets.shapes.codec import Row

Context = dict[str, Any]
PAGE_ROWS = 50
_FOLDERS = re.compile(r"(?<!\S)\S*[/\\]")
_HIDDEN = "is not in this build, or is quarantined"


def _page_number(asked: QueryParams, pages: int) -> int:
    if not ((text := asked.get("page", "1")).isdecimal() and len(text) < 10):
        raise InputError("a page is a number, from 1")
    return max(1, min(int(text), pages))


def _paged(rows: pl.DataFrame, asked: QueryParams) -> Context:
    page = _page_number(asked, pages := -(-rows.height // PAGE_ROWS))
    shown = rows.slice((page - 1) * PAGE_ROWS, PAGE_ROWS).to_dicts()
    return {"rows": shown, "total": rows.height, "page": page, "pages": pages}


def _only(rows: pl.DataFrame, name: str) -> Row:
    if rows.is_empty():
        raise NotFound(f"{name} {_HIDDEN}")
    return rows.row(0, named=True)


def _set_name(view: View, asked: QueryParams) -> str:
    if (name := asked.get("name", "")) not in view.sets:
        raise NotFound(f"this build has no training set {name}")
    return name


def _requests(view: View, rows: list[Row]) -> dict[str, str]:
    wanted = pl.col("session_id").is_in(pl.Series([row["session_id"] for row in rows], dtype=pl.String).implode())
    return dict(sessions.sessions(view).filter(wanted).select("session_id", "request").rows())


def session_list(view: View, asked: QueryParams) -> Context:
    search = sessions.Search(**{name: asked.get(name, "") for name in sessions.Search._fields})
    rows, loose = sessions.found(view, search)
    shown, every = _paged(rows, asked), sessions.sessions(view)
    choices = {name: every[f"{name}s"].explode() for name in ("repo", "model")} | {"fate": every["fate"]}
    return shown | {
        "search": search,
        "loose": loose,
        "excerpts": index(view).excerpts(search.q, [row["passage"] for row in shown["rows"] if "passage" in row]),
        "choices": {name: values.drop_nulls().unique().sort() for name, values in choices.items()}
        | {"split": ["train", "eval"], "set": view.sets, "order": list(sessions.ORDERS)},
    }


def _commits(view: View, session_id: str) -> list[Row]:
    rows = commits.links(view).filter(session_id=session_id)
    wanted = pl.col("commit_sha").is_in(rows["commit_sha"].implode())
    ci = view.scan("ci_resolutions").filter(wanted).select("repo", "commit_sha", "verdict").collect()
    told = {
        (repo, sha): message
        for (repo,), made in rows.group_by("repo")
        for sha, (_, message) in commits.messages(view, repo, made["commit_sha"].to_list()).items()
    }
    rows = rows.join(ci.unique(["repo", "commit_sha"]), on=["repo", "commit_sha"], how="left", maintain_order="left")
    return [
        row | {"subject": told.get((row["repo"], row["commit_sha"]), "").partition("\n")[0]} for row in rows.to_dicts()
    ]


def _pulls(view: View, column: str, value: str) -> list[Row]:
    return view.scan("pr_outcomes").filter(pl.col(column).list.contains(value)).collect().to_dicts()


def _by_call(rows: pl.DataFrame) -> dict[str, list[Row]]:
    return rows.rows_by_key(CALL, named=True)


def _memberships(view: View, own: pl.DataFrame, rows: dict[str, list[Row]]) -> list[Row]:
    """For each set, its rows and why it has no more. Those with rows come first."""
    found = [
        {
            "name": name,
            "about": TABLES[name].description,
            "rows": rows.get(name, []),
            "reasons": reasons.why_not(view, name, own),
        }
        for name in view.sets
    ]
    return sorted(found, key=lambda each: (not each["rows"], not each["reasons"]))


def session(view: View, asked: QueryParams) -> Context:
    session_id = asked.get("id", "")
    about = _only(sessions.sessions(view).filter(session_id=session_id), f"the session {session_id}")
    listed = view.calls.filter(session_id=session_id)
    calls = view.recorded(listed[CALL]).select(CALL, "observed_at", "input_messages", "output_messages").collect()
    texts = view.messages.texts(pl.concat(calls[name].explode().unique() for name in calls.columns[2:]))
    turns = turns_of(calls.sort("observed_at", CALL).iter_rows(named=True), texts)
    pages = in_pages(turns, texts)
    holding = (number for number, page in enumerate(pages, 1) for turn in page if turn.call == asked.get("call"))
    page = next(holding, None) or _page_number(asked, len(pages))
    own, ours = reasons.about(view, session_id), pl.col("session_id") == session_id
    checks = view.scan("check_runs").filter(ours).collect().sort("observed_at", CALL, "place")
    edits = view.scan("edit_outcomes").filter(ours).select(CALL, "outcome", "added_lines", "shipped_lines").collect()
    rows = {name: sets.listed(view, name).filter(ours).select("row_id").to_dicts() for name in view.sets}
    return {
        "session": about,
        "page": page,
        "pages": len(pages),
        "turns": [
            (turn, [read(texts[digest]) for digest in turn.brought], [read(texts[digest]) for digest in turn.answer])
            for turn in pages[page - 1]
        ],
        "numbers": {turn.call: number for number, turn in enumerate(turns, 1)},
        "openers": {turn.conversation: turn.call for turn in reversed(turns)},
        "calls": _by_call(listed),
        "taught": _by_call(sets.taught(view, listed[CALL]).unique(["set", "use", CALL], maintain_order=True)),
        "untrained": dict(own.filter(stage="sft_turns").select(CALL, "reason").rows()),
        "edits": _by_call(edits),
        "lost": edits.filter(pl.col("outcome").is_in([name for name, worth in sessions.WORTH.items() if worth < 0]))
        .group_by(CALL)
        .agg(pl.sum("added_lines"))
        .sort("added_lines", CALL, descending=True)
        .to_dicts(),
        "checks": checks.to_dicts(),
        "checks_of": _by_call(checks),
        "unrewarded": reasons.counted(own.filter(stage="session_rewards")),
        "commits": _commits(view, session_id),
        "pulls": _pulls(view, "session_ids", session_id),
        "memberships": _memberships(view, own, rows),
        "removal": sets.quarantine_command(view, "session", [session_id]) if session_id.isprintable() else None,
    }


def call(view: View, asked: QueryParams) -> Context:
    about = _only(view.calls.filter(pl.col(CALL) == (name := asked.get("id", ""))), f"the call {name}")
    ids = pl.Series([name])
    answer = view.recorded(ids).select("output_messages").collect().item()
    texts, rows = view.messages.texts(answer), sets.taught(view, ids).rows_by_key("set", named=True)
    memberships = _memberships(view, reasons.about(view, about["session_id"], name), rows)
    return {
        "call": about,
        "answer": [read(texts[digest]) for digest in answer],
        "memberships": [each for each in memberships if sets.teaches_calls(view, each["name"])],
    }


def commit(view: View, asked: QueryParams) -> Context:
    repo, sha = asked.get("repo", ""), asked.get("sha", "")
    shown, linked = commits.commit(view, repo, sha), commits.links(view).filter(repo=repo, commit_sha=sha)
    return {
        "repo": repo,
        "sha": sha,
        "commit": shown,
        "requests": _requests(view, linked.to_dicts()),
        "pulls": [pull for pull in _pulls(view, "commit_shas", sha) if pull["repo"] == repo],
        "ci": view.scan("ci_resolutions").filter(repo=repo, commit_sha=sha).collect().to_dicts(),
    }


def _left_out(view: View, name: str) -> pl.DataFrame:
    return reasons.skips(view).filter(stage=name)


def set_list(view: View, asked: QueryParams) -> Context:
    def summary(name: str) -> Row:
        rows = sets.listed(view, name)
        counts = {
            "rows": rows.height,
            "eval": (rows["split"] == "eval").sum(),
            "sessions": rows["session_id"].drop_nulls().n_unique(),
        }
        return counts | {
            "name": name,
            "about": TABLES[name].description,
            "left_out": reasons.counted(_left_out(view, name)),
        }

    return {"sets": sorted(map(summary, view.sets), key=lambda each: not each["rows"])}


def _glimpses(view: View, rows: list[Row]) -> dict[str, str]:
    """What the answer that each row teaches does: its tool calls, or else its text."""
    firsts = {row["row_id"]: calls[0] for row in rows if (calls := row["trained"] or row["to avoid"])}
    answers = view.recorded(pl.Series(list(firsts.values()), dtype=pl.String)).select(CALL, "output_messages").collect()
    texts, told = view.messages.texts(answers["output_messages"].explode()), {}
    for name, hashes in answers.iter_rows():
        pieces = [piece for digest in hashes for piece in read(texts[digest]).pieces if piece.kind != "reasoning"]
        told[name] = _FOLDERS.sub("", "; ".join(piece.title for piece in pieces if piece.title)) or " ".join(
            p.text for p in pieces
        )
    return {row_id: told.get(name, "") for row_id, name in firsts.items()}


def row_list(view: View, asked: QueryParams) -> Context:
    name = _set_name(view, asked)
    rows = sets.matching(view, name, asked.get("q", ""), asked.get("where", ""))
    filters = {"repo": "repo", "model": "model", "split": "split", "session": "session_id"}
    rows = rows.filter(True, *(pl.col(column) == asked[key] for key, column in filters.items() if asked.get(key)))
    shown, ticked = _paged(rows, asked), sorted({*asked.getlist("tick")})
    every = sets.listed(view, name)
    return shown | {
        "name": name,
        "about": TABLES[name].description,
        "requests": _requests(view, shown["rows"]),
        "glimpses": _glimpses(view, shown["rows"]) if "prompt" in view.scan(name).collect_schema() else {},
        "choices": {key: every[key].drop_nulls().unique().sort() for key in ("repo", "model", "split")},
        "left_out": reasons.counted(_left_out(view, name)),
        "ticked": ticked,
        "removal": sets.removal(view, name, ticked),
    }


def skip_list(view: View, asked: QueryParams) -> Context:
    name, reason = _set_name(view, asked), asked.get("reason", "")
    shown = _paged(_left_out(view, name).filter(reason=reason), asked)
    about = {"name": name, "reason": reason, "meaning": reasons.meaning_of(name, reason)}
    return shown | about | {"requests": _requests(view, shown["rows"])}


def row(view: View, asked: QueryParams) -> Context:
    name, row_id = _set_name(view, asked), asked.get("id", "")
    about = _only(sets.listed(view, name).filter(row_id=row_id), f"the row {row_id} of {name}")
    reading = reading_of(view.whole(name).slice(about[PLACE], 1).collect().row(0, named=True))
    sha = reading.fields.get("commit") or reading.fields.get("commit_sha") or ""
    return {
        "name": name,
        "about": TABLES[name].description,
        "row": about,
        "reading": reading,
        "requests": _requests(view, [about]),
        "commits": commits.links(view).filter(commit_sha=sha).head(1).to_dicts(),
        "removal": sets.removal(view, name, [row_id]),
    }


PAGES = {
    "/": session_list,
    "/session": session,
    "/call": call,
    "/commit": commit,
    "/sets": set_list,
    "/set": row_list,
    "/left-out": skip_list,
    "/row": row,
}
