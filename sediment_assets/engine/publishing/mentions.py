"""Which private terms some rows mention. A new work folder or person changes only the files that mention it."""

from collections import defaultdict
from collections.abc import Iterable

import polars as pl

from sediment_assets.engine.publishing.cleaning import quietened, rules_of, uncoloured
from sediment_assets.engine.publishing.redacting import REMEMBERED, Redactor
from sediment_assets.facts.messages import Messages, each_text
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.terms import Rule, Rules, Text
from sediment_assets.shapes.conform import hashes_in
from sediment_assets.sources.noise import without_colour


class _Listener(Redactor):
    """Changes nothing, and notes each string that would be cleaned."""

    def __init__(self, messages: Messages, policy: RedactionPolicy) -> None:
        super().__init__(messages, policy)
        self.heard: set[str] = set()

    def __call__(self, text: str) -> str:
        self.heard |= {text, without_colour(text)}
        return text


class Mentions:
    """It reads each text in every form in which a cleaner may, and searches for no secret."""

    def __init__(self, messages: Messages, policy: RedactionPolicy, terms: pl.DataFrame) -> None:
        self._messages, self._policy, self._terms = messages, policy, terms
        self._places = defaultdict[Rule, list[int]](list)
        for place, term in enumerate(terms.iter_rows()):
            for rule in rules_of(*term):
                self._places[rule].append(place)
        self._rules = Rules(self._places)
        self._known: dict[bytes, tuple[int, ...]] = {}

    def _in_texts(self, texts: Iterable[str]) -> set[int]:
        return {place for text in texts for rule in self._rules.met(Text.of(text)) for place in self._places[rule]}

    def _in_messages(self, hashes: pl.Series) -> set[int]:
        """The tables of a block share most of theirs."""
        if len(self._known) > REMEMBERED:
            self._known = {}
        known, wanted = self._known, hashes.to_list()
        for digest, text in each_text(
            pl.Series([at for at in wanted if at not in known], dtype=pl.Binary), self._messages
        ):
            known[digest] = tuple(self._in_texts({uncoloured(text), quietened(text)}))
        return {place for digest in wanted for place in known.get(digest, ())}

    def __call__(self, rows: pl.DataFrame) -> pl.DataFrame:
        """The rows of `private_terms` that are mentioned in some rows, or in their messages."""
        if rows.is_empty() or self._terms.is_empty():
            return self._terms.clear()
        (listener := _Listener(self._messages, self._policy)).rows(rows)
        return self._terms[sorted(self._in_texts(listener.heard) | self._in_messages(hashes_in(rows.to_struct())))]
