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
    """Each session's `requests`, and its `answers`: the responses that call no tool. Oldest first."""
    text = pl.col("text")
    closes = text.str.starts_with('{"role": "assistant"') & ~text.str.contains('"type": "tool_call"', literal=True)
    wanted = (text.str.starts_with('{"role": "user"') | closes) & text.str.contains('"type": "text"', literal=True)
    texts = view.facts.stored("messages").filter(wanted).select("hash", "text").collect(engine="streaming")
    said = pl.DataFrame([(digest, *_words(each)) for digest, each in texts.iter_rows()], _SAID, orient="row")
    said = said.filter(pl.col("words") != "").unique("hash")

    def among(column: str, asked: bool) -> pl.Expr:
        return pl.col(column).list.filter(pl.element().is_in(said.filter(asked=asked)["hash"].implode()))

    held = pl.concat_list(among("input_messages", asked=True), among("output_messages", asked=False))
    calls = view.calls().select("session_id", "observed_at", hash=held).collect(engine="streaming")
    firsts = calls.sort("observed_at", maintain_order=True).explode("hash").drop("observed_at")
    rows = firsts.unique(keep="first", maintain_order=True).join(said, on="hash", maintain_order="left")
    words, asked = pl.col("words"), pl.col("asked")
    return rows.group_by("session_id").agg(requests=words.filter(asked), answers=words.filter(~asked))


def _parted(text: str) -> str:
    return _UNSPACED.sub(rf"{_GAP}\g<0>{_GAP}", text.replace(_FOUND, " ").replace("\0", " "))


class Index:
    def __init__(self, sessions: pl.DataFrame) -> None:
        """`sessions` are as `spoken` gives them."""
        self._ids = (sessions := sessions.sort("session_id"))["session_id"].to_list()
        self._database = sqlite3.connect(":memory:", check_same_thread=False)
        self._database.execute("PRAGMA temp_store = MEMORY")
        self._database.execute("CREATE VIRTUAL TABLE said USING fts5(requests, answers, tokenize='porter unicode61')")
        texts = sessions.select(pl.col("requests", "answers").list.join("\n")).iter_rows()
        rows = ((place, *map(_parted, pair)) for place, pair in enumerate(texts))
        self._database.executemany("INSERT INTO said(rowid, requests, answers) VALUES (?, ?, ?)", rows)

    def _match(self, query: str, joint: str) -> str:
        """Each word, or phrase in double quotes, as a string of FTS5, so that none is taken for an operator."""
        if len(query) > MOST_CHARACTERS:
            raise InputError(f"a search may have {MOST_CHARACTERS} characters at most")
        return joint.join(f'"{_parted(escape(term))}"' for term in terms_of(query)) or '""'

    def matches(self, query: str, *, every_word: bool) -> pl.DataFrame:
        """The sessions that have the words, each with its `relevance`: BM25, over that of the best."""
        match = self._match(query, " " if every_word else " OR ")
        found = self._database.execute("SELECT rowid, -rank FROM said(?)", [match])
        schema = {"session_id": pl.String, "relevance": pl.Float64}
        rows = pl.DataFrame([(self._ids[place], score) for place, score in found], schema, orient="row")
        return rows.with_columns(pl.col("relevance") / pl.max("relevance"))

    def excerpts(self, query: str, sessions: Collection[str]) -> dict[str, list[str]]:
        """The best passage of each session, in pieces of which every second is a word that was found."""
        places = json.dumps([place for place, session in enumerate(self._ids) if session in sessions])
        found = self._database.execute(
            "SELECT rowid, snippet(said, -1, ?1, ?1, '…', ?2) FROM said(?3)"
            " WHERE +rowid IN (SELECT value FROM json_each(?4))",
            [_FOUND, EXCERPT_WORDS, self._match(query, " OR "), places],
        )
        return {self._ids[place]: passage.replace(_GAP, "").split(_FOUND) for place, passage in found}


def terms_of(query: str) -> list[str]:
    return [phrase or word for phrase, word in re.findall(r'"([^"]+)"|([^\s"]+)', query)]


@once
def index(view: View) -> Index:
    return Index(spoken(view))
