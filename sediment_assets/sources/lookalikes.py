"""Files that lie beside those we read, or are taken for them. They give nothing, and the user is told what would."""

import re
from collections.abc import Sequence
from typing import Any

_IMPORT = "`sediment import` reads it in its repository"
_TRANSCRIPTS = "ingest the transcripts in ~/.claude/projects or ~/.codex/sessions"
_INDEX = "it is an index that Sediment makes of its facts, and is not needed"
_BY_KEYS = {
    ("checkpoint_id", "strategy"): f"it is Entire's metadata, which lacks the transcript and the commit; {_IMPORT}",
    ("base_commit_sha", "prompts"): f"it is a git-ai note, which lacks its repository; {_IMPORT}",
    ("display", "pastedContents"): f"it is Claude Code's list of prompts, which lacks the responses; {_TRANSCRIPTS}",
    ("session_id", "ts", "text"): f"it is Codex's list of prompts, which lacks the responses; {_TRANSCRIPTS}",
    ("type", "subtype", "session_id"): f"it is the output of `claude -p`, which lacks the prompts; {_TRANSCRIPTS}",
    ("type", "thread_id"): f"it is the output of `codex exec --json`, which lacks the prompts; {_TRANSCRIPTS}",
    ("sessionId", "messageId", "message"): (
        "it is Gemini CLI's list of prompts, which lacks the responses; ingest the folder `chats` beside it"
    ),
    ("request_id", "call_type", "spend"): (
        "it is LiteLLM's spend-log table, which omits or shortens prompts; "
        "ingest the StandardLoggingPayload that its s3_v2, gcs_bucket or custom callbacks write"
    ),
    ("org_id", "session_id", "user_id_conflict"): _INDEX,
    ("org_id", "inference_call_id", "ordinal"): _INDEX,
    ("version_num",): "it is the version of a database's schema, and is not needed",
}
_SIDECAR = re.compile(
    r"/subagents/.*\.(meta\.json|jsonl\.record)$|/[0-9a-f-]{36}/tool-results/|/projects/[^/]+/memory/"
)


def is_sidecar(name: str) -> bool:
    """Whether it is one of the files that Claude Code keeps beside its transcripts, none of which holds a response."""
    return bool(_SIDECAR.search(name.replace("\\", "/")))


def lookalike(head: Sequence[dict[str, Any]]) -> str | None:
    """Why a file that opens with these objects is of no use, if that is known."""
    return next((why for keys, why in _BY_KEYS.items() for first in head[:1] if first.keys() >= set(keys)), None)
