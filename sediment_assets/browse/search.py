"""Find sessions by the words of their requests and closing answers. The index is SQLite's FTS5, in memory."""

import json
import re
import sqlite3
from collections.abc import Collection

import polars as pl

from sediment_assets.browse.view import View, once
from sediment_assets.errors import InputError
from sediment_assets.redaction.secrets import secrets
from sediment_assets.redaction.spans import without
from sediment_assets.shapes.text import escape
from sediment_assets.tables.sessions.openings import typed

MOST_CHARACTERS = 2000
EXCERPT_WORDS = 24
_FOUND = "\x02"
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
"""In these scripts a space does not part words, so each character is indexed as one."""
_GAP = "\u200b"
_SAID = pl.Schema({"hash": pl.Binary(), "asked": pl.Boolean(), "words": pl.String()})


def _words(text: str) -> tuple[bool, str]:
    message = json.loads(text)
    asked = message["role"] == "user"
    said = typed([message]) if asked else (part["content"] for part in message["parts"] if part["type"] == "text")
    return asked, escape(without("\n".join(said).strip(), secrets))


@once
def spoken(view: View) -> pl.DataFrame:
    """The `words` that each session was `asked`, and those of its answers that call no tool. Oldest first."""
    text = pl.col("text")
    closes = text.str.starts_with('{"role": "assistant"') & ~text.str.contains('"type": "tool_call"', literal=True)
    wanted = (text.str.starts_with('{"role": "user"') | closes) & text.str.contains('"type": "text"', literal=True)
    texts = view.facts.stored("messages").filter(wanted).select("hash", "text").collect(engine="streaming")
    said = pl.DataFrame([(digest, *_words(each)) for digest, each in texts.iter_rows()], _SAID, orient="row")
    said = said.filter(pl.col("words") != "").unique("hash")

    def among(column: str, asked: bool) -> pl.Expr:
        return pl.col(column).list.filter(pl.element().is_in(said.filter(asked=asked)["hash"].implode()))

    held = pl.concat_list(among("input_messages", asked=True), among("output_messages", asked=False))
    calls = view.recorded().select("session_id", "observed_at", hash=held).collect(engine="streaming")
    firsts = calls.sort("observed_at", "session_id", maintain_order=True).explode("hash").drop("observed_at")
    return firsts.unique(keep="first", maintain_order=True).join(said, on="hash", maintain_order="left").drop("hash")


@once
def first_requests(view: View) -> pl.DataFrame:
    """Each session's first `request`. If no person's words are known, its first closing answer stands in."""
    rows = spoken(view).sort("asked", descending=True, maintain_order=True)
    return rows.group_by("session_id").agg(request=pl.first("words"))


def _parted(text: str) -> str:
    return _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", text.replace(_FOUND, " ").replace("\0", " "))


def _strings(query: str) -> list[str]:
    """Each word, or phrase in double quotes, as a string of FTS5, so that none is taken for an operator."""
    if len(query) > MOST_CHARACTERS:
        raise InputError(f"a search may have {MOST_CHARACTERS} characters at most")
    return [f'"{_parted(escape(term))}"' for term in terms_of(query) if any(map(str.isalnum, term))] or ['""']


class Index:
    """A session is as relevant as its best passage, so that one of many subjects is not held against it."""

    def __init__(self, passages: pl.DataFrame) -> None:
        """`passages` have a `session_id` and their `words`."""
        self._passages = passages.select("session_id", "words").with_row_index("passage")
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute("PRAGMA temp_store = MEMORY")
        self._database.execute("CREATE VIRTUAL TABLE said USING fts5(words, tokenize='porter unicode61')")
        rows = enumerate(map(_parted, passages["words"]))
        self._database.executemany("INSERT INTO said(rowid, words) VALUES (?, ?)", rows)

    def _best(self, match: str) -> pl.DataFrame:
        found = self._database.execute("SELECT rowid, -rank FROM said(?)", [match]).fetchall()
        scores = pl.DataFrame(found, {"passage": pl.UInt32, "relevance": pl.Float64}, orient="row")
        rows = scores.join(self._passages, on="passage").sort("relevance", "passage", descending=[True, False])
        return rows.unique("session_id", keep="first", maintain_order=True)

    def matches(self, query: str, *, every_word: bool) -> pl.DataFrame:
        """The sessions that have the words, each with its best `passage`, that one's `words`, and a `relevance`.

        That is BM25 over the best of all, squared: common words give any passage much of the best one's score.
        """
        rows = self._best(" OR ".join(strings := _strings(query)))
        for word in {*strings} if every_word and len(strings) > 1 else ():
            rows = rows.join(self._best(word), on="session_id", how="semi", maintain_order="left")
        return rows.with_columns((pl.col("relevance") / pl.max("relevance")) ** 2)

    def excerpts(self, query: str, passages: Collection[int]) -> dict[int, list[str]]:
        """A part of each passage, in pieces of which every second is a word that was found."""
        found = self._database.execute(
            "SELECT rowid, snippet(said, 0, ?1, ?1, '…', ?2) FROM said(?3)"
            " WHERE +rowid IN (SELECT value FROM json_each(?4))",
            [_FOUND, EXCERPT_WORDS, " OR ".join(_strings(query)), json.dumps(list(passages))],
        )
        return {passage: text.replace(_GAP, "").split(_FOUND) for passage, text in found}


def terms_of(query: str) -> list[str]:
    return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', query)]


@once
def index(view: View) -> Index:
    return Index(spoken(view))
