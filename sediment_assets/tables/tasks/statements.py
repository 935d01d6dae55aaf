"""The words that state a task: the person's, or else those of its pull request or its commit."""

import re

import polars as pl

from sediment_assets.engine.services import Contents
from sediment_assets.frames import COMMIT, attach, first_reason
from sediment_assets.shapes.text import escape
from sediment_assets.tables.git.diffs import git_text
from sediment_assets.tables.tasks.flags import is_errand

AUTHOR_SHARE = 0.1
_BOILERPLATE = re.compile(
    r"""(?imx) \AMerge\ (?:pull\ request|branch|remote-tracking\ branch|tag|commit)\ .*
    | ^[\ \t*]*(?:\w+(?:-\w+)*-by|Entire-\w+|Change-Id):.* | ^\W*Generated\ with\ \[.* | ^\#\ Conflicts:[\s\S]*
    | <!--[\s\S]*?--> | ^-{3,}$"""
)


def _prose(text: str) -> str | None:
    """Without trailers, the comments of a template, and the line that says what was merged."""
    return re.sub(r"\n{3,}", "\n\n", _BOILERPLATE.sub("", text.replace("\r\n", "\n"))).strip() or None


def _joined(texts: list[str]) -> str | None:
    """Assent and chores are left out, unless they are all that was said."""
    distinct = list(dict.fromkeys(texts))
    return "\n\n".join([text for text in distinct if not is_errand(text)] or distinct) or None


def _asked(task_asks: pl.DataFrame) -> pl.DataFrame:
    """The words of the sessions that wrote a fair share of the code, or of all of them if no edit is known."""
    lines = pl.col("source_lines")
    is_author = lines.is_null().all() | ((lines > 0) & (lines >= AUTHOR_SHARE * lines.sum()))
    return task_asks.group_by(COMMIT).agg(
        pl.col("session_id").sort_by(lines.fill_null(-1), maintain_order=True).last(),
        pl.col("inference_call_ids").explode().sort(),
        user=pl.col("texts").filter(is_author).explode().drop_nulls(),
    )


def _pulls(rows: pl.DataFrame, landings: pl.DataFrame) -> pl.DataFrame:
    """A pull request's text states only a commit that is its whole change."""
    text = pl.concat_str("title", "body", separator="\n\n", ignore_nulls=True)
    titled = landings.filter(source="forge").drop_nulls("title").sort("pr_number").with_columns(pull_request=text)
    landed = titled.select("repository", "pull_request", commit_sha="landed_commit_sha", base_commit="base")
    own = pl.col("commit_shas").list.set_difference(pl.concat_list("landed_commit_sha"))
    sole = titled.filter(own.list.len() == 1).select("repository", "pull_request", commit_sha=own.list.first())
    whole = landed.join(rows, on=[*COMMIT, "base_commit"], how="semi", maintain_order="left")
    return pl.concat([whole.drop("base_commit"), sole]).unique(COMMIT, keep="first")


def with_statements(
    rows: pl.DataFrame, task_asks: pl.DataFrame, landings: pl.DataFrame, contents: Contents
) -> pl.DataFrame:
    """Add each commit's `statement`, null if nothing states it, with its source, its session and its calls."""
    rows = attach(attach(rows, _asked(task_asks), COMMIT), _pulls(rows, landings), COMMIT)
    logged = {
        sha: _prose(escape(git_text(message)))
        for (repository,), part in rows.group_by("repository")
        for sha, message in contents.messages(repository, part["commit_sha"].to_list())
    }
    rows = rows.with_columns(
        user=pl.Series(map(_joined, rows["user"].to_list()), dtype=pl.String),
        pull_request=pl.col("pull_request").map_elements(_prose, pl.String),
        commit_message=pl.col("commit_sha").replace_strict(logged, default=None, return_dtype=pl.String),
    )
    texts = {"user": pl.col("user"), "pull_request": pl.col("pull_request"), "commit": pl.col("commit_message")}
    source = first_reason(**{name: text.is_not_null() for name, text in texts.items()})
    return rows.with_columns(statement=pl.coalesce(texts.values()), statement_source=source).drop(
        "user", "pull_request"
    )
