"""What a message does in its conversation: whether a person speaks, and what the model only looks at."""

import json
import re

import polars as pl

from sediment_assets.chat.lenient import LenientMapper
from sediment_assets.engine.publishing.marking import is_assistants
from sediment_assets.facts.messages import Messages, text_batches
from sediment_assets.shapes.codec import Row
from sediment_assets.sources.vocabulary import command_of
from sediment_assets.tables.sessions.checks.shell import Pipeline, pipelines
from sediment_assets.tables.sessions.openings import typed

_ROLES = pl.Schema(
    {
        "hash": pl.Binary(),
        "answers": pl.UInt32(),
        "person_speaks": pl.Boolean(),
        "acting": pl.List(pl.String),
        "names": pl.List(pl.String),
    }
)
_READS = re.compile(
    r"(?:cat|cd|cut|diff|echo|file|find(?!.* -(?:delete|exec))|grep|head|jq|ls|nl|printf|pwd|rg|sed(?!.* -i)|sort|stat"
    r"|tail|tr|tree|true|uniq|wc|which|go (?:doc|list|env)|gh \w+ (?:view|list|diff|checks)"
    r"|git (?:-C \S+ |--no-pager )*(?:blame|diff|grep|log|ls-files|ls-tree|merge-base|rev-parse|show|status))(?: |$)"
)
_PATH = re.compile(r"/?[\w@-][\w@./-]*\.\w+")


def _only_reads(pipeline: Pipeline) -> bool:
    commands = (" ".join(words) for words in (pipeline.words, *pipeline.filters))
    return pipeline.saved_to in (None, "/dev/null") and all(map(_READS.match, commands))


def _role(digest: bytes, message: Row, mapper: LenientMapper) -> Row:
    tools = [part for part in message["parts"] if part["type"] == "tool_call"]
    scripts = {tool["id"]: command_of(tool["name"], tool["arguments"]) for tool in tools}
    words = (value for tool in tools for value in tool["arguments"].values() if isinstance(value, str))
    return {
        "hash": digest,
        "answers": sum(map(is_assistants, mapper.prompt([digest]).texts)) if message["role"] == "assistant" else 0,
        "person_speaks": any(typed([message])),
        "acting": [key for key, script in scripts.items() if script and not all(map(_only_reads, pipelines(script)))],
        "names": sorted({path for text in (*words, *scripts.values()) for path in _PATH.findall((text or "")[:500])}),
    }


def roles_of(hashes: pl.Series, messages: Messages) -> pl.DataFrame:
    """For each message: how many `answers` of the assistant it is in chat form, and whether a `person_speaks`.

    `acting` has its tool calls that run a command which may change something, and `names` the paths that it names.
    """
    found = []
    for texts in text_batches(hashes, messages):
        mapper = LenientMapper(texts)
        found += [_role(digest, json.loads(text), mapper) for digest, text in texts.items()]
    return pl.DataFrame(found, _ROLES)
