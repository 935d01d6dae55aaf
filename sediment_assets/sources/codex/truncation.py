"""A rollout has a tool's whole output. The model gets its start and its end, within a limit that the line records."""

from typing import Any

BYTES_PER_TOKEN = 4


def _tokens(size: int) -> int:
    return -(-size // BYTES_PER_TOKEN)


def _ends(text: str, limit: int) -> str:
    data, half = text.encode(errors="replace"), limit * BYTES_PER_TOKEN // 2
    if len(data) <= 2 * half:
        return text
    start, end = (part.decode(errors="ignore") for part in (data[:half], data[-half:]))
    return f"{start}…{_tokens(len(data) - 2 * half)} tokens truncated…{end}"


def truncated(output: Any, limit: int) -> Any:
    """The blocks of an output share the limit, in order."""
    if not isinstance(output, list):
        return _ends(output, limit) if isinstance(output, str) else output
    kept, omitted = [], 0
    for block in output:
        match block:
            case {"text": ""}:
                pass
            case {"text": str()} if limit <= 0:
                omitted += 1
            case {"text": str(text)}:
                kept.append(_ends(text, limit))
                limit -= _tokens(len(text.encode(errors="replace")))
            case _:
                kept.append(block)
    return [*kept, f"[omitted {omitted} text items ...]"] if omitted else kept
