"""Rows on their way out, with stand-ins for folders and people, and without what clients add."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property
from typing import Literal

import polars as pl

from sediment_assets.chat.quiet import colourless, quiet
from sediment_assets.engine.publishing.redacting import Redactor, redactor_of
from sediment_assets.facts.messages import Messages
from sediment_assets.policy.policy import RedactionPolicy
from sediment_assets.redaction.addresses import address_rules, addresses
from sediment_assets.redaction.folders import folder_rules
from sediment_assets.redaction.people import Reach, handle_rules, phrase_rules
from sediment_assets.redaction.spans import Change
from sediment_assets.redaction.terms import Rule, Rules, Text
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.noise import without_colour

_CODE = re.compile(r"(?i).*(?:patch|_diff|commands?|_to_pass)|repo(?:sitory|_.*)?|host|setup|build|test")
"""Columns that must still fit the repository."""
_NO_PARTS = '"parts": []'


def _is_noise(message: Row) -> bool:
    return bool(message["parts"]) and not quiet(message)["parts"]


def uncoloured(message: str) -> str:
    return json.dumps(colourless(json.loads(message))) if "u001b" in message else message


def quietened(message: str) -> str:
    parsed = json.loads(message)
    return message if (kept := quiet(parsed)) == parsed else json.dumps(kept)


def rules_of(kind: Literal["folder", "address", "phrase"] | Reach, term: str, stand_in: str) -> Iterable[Rule]:
    """Those of one row of `private_terms`."""
    match kind:
        case "folder":
            return folder_rules(term, stand_in)
        case "address":
            return address_rules(term)
        case "phrase":
            return phrase_rules(term, stand_in)
    return handle_rules(term, kind)


class Replacer(Redactor):
    """Also replaces these rows of `private_terms`."""

    def __init__(self, messages: Messages, policy: RedactionPolicy, terms: pl.DataFrame) -> None:
        super().__init__(messages, policy)
        self._terms, self._secrets = terms, redactor_of(messages, policy)
        self._rules = Rules(rule for term in terms.iter_rows() for rule in rules_of(*term))

    def only(self, *kinds: str) -> "Replacer":
        return Replacer(self._messages, self._policy, self._terms.filter(pl.col("kind").is_in(kinds)))

    def _stand_ins(self, text: Text) -> list[Change]:
        return self._rules.changes(text)

    def _found(self, text: str) -> list[Change]:
        return [*self._secrets.changes(text), *self._stand_ins(Text.of(text))]


class Cleaner(Replacer):
    """For chat rows, whose mapper drops the noise. It takes colour out first, since that can part a name."""

    @cached_property
    def captured(self) -> "CapturedCleaner":
        return CapturedCleaner(self)

    @cached_property
    def _code(self) -> Replacer:
        return self.only("address")

    def _stand_ins(self, text: Text) -> list[Change]:
        return [*self._rules.changes(text), *(addresses(text) if self._policy.home_names else ())]

    def _of_column(self, name: str) -> Callable[[str], str]:
        if name == "reason":  # of a CI run
            return lambda text: self(without_colour(text))
        return self._code if _CODE.fullmatch(name) else self

    def message(self, text: str) -> str:
        return self(uncoloured(text))


class BundleCleaner(Cleaner):
    """An export finds a commit's files by a bundle's paths, and replaces the names in them only then."""

    @cached_property
    def _paths(self) -> Replacer:
        return self.only("folder")

    def _of_column(self, name: str) -> Callable[[str], str]:
        return self._paths if name == "file_path" else super()._of_column(name)


class CapturedCleaner(Cleaner):
    """For rows that hold messages as they were captured. One that is all noise leaves its list."""

    def __init__(self, cleaner: Cleaner) -> None:
        super().__init__(cleaner._messages, cleaner._policy, cleaner._terms)
        self._changes = cleaner._changes  # most messages have no noise, and are the same texts to both

    def message(self, text: str) -> str:
        return self(quietened(text))

    def _column(self, column: pl.Expr, values: pl.Series) -> pl.Expr | None:
        if values.dtype != pl.List(pl.Binary) or values.name == "raw":
            return super()._column(column, values)
        emptied = [digest for digest, text in self.texts(values.explode()).items() if _NO_PARTS in text]
        said = self._messages.texts(pl.Series(emptied, dtype=pl.Binary)).items()
        noise = [digest for digest, text in said if _is_noise(json.loads(text))]
        return column.list.filter(~pl.element().is_in(pl.Series(noise, dtype=pl.Binary).implode())) if noise else None


def exported(patches: pl.Series, messages: Messages, policy: RedactionPolicy, private_terms: pl.DataFrame) -> pl.Series:
    """Patches as they leave."""
    return Replacer(messages, policy, private_terms.filter(kind="address")).rows(patches.to_frame()).to_series()
