"""The files that a policy names. They are read with the policy and kept by content, so that no build reads a file."""

import csv
import hashlib
import io
import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from sediment_assets.chat.tools import function_schemas
from sediment_assets.errors import InputError
from sediment_assets.policy.policy import Policy
from sediment_resources.lakehouse import Lakehouse

MAX_BYTES = 2**28


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig")


def _tools(file: Path) -> list[Any]:
    """One list. A request that holds it under `tools` will do."""
    listed = json.loads(_text(file))
    if not (tools := function_schemas(listed.get("tools") if isinstance(listed, dict) else listed)):
        raise ValueError("it holds no list of tools, in OpenAI's shape or Anthropic's")
    return [tools]


def _json_lines(text: str) -> Iterator[Any]:
    for number, line in enumerate(text.split("\n"), 1):
        try:
            yield from [json.loads(line)] if line.strip() else []
        except json.JSONDecodeError as error:
            raise ValueError(f"line {number}: {error.msg}") from None


def _examples(file: Path) -> list[Any]:
    match file.suffix.lower():
        case ".parquet":
            return [json.loads(pl.read_parquet(file, glob=False).write_json())]
        case ".json":
            return [json.loads(_text(file))]
        case ".jsonl" | ".ndjson":
            return list(_json_lines(_text(file)))
        case ".csv":
            return list(filter(None, csv.reader(io.StringIO(_text(file)))))
    return [_text(file)]


def _read(path: Path, reader: Callable[[Path], list[Any]]) -> Iterator[Any]:
    """A folder stands for the files in it, at any depth, apart from hidden ones."""
    within = (file for file in path.rglob("*") if not any(part[0] == "." for part in file.relative_to(path).parts))
    files = sorted(filter(Path.is_file, within)) if path.is_dir() else [path]
    if not (files and path.exists()):
        raise InputError(f"the policy names {path}, and no file is there")
    for file in files:
        if file.stat().st_size > MAX_BYTES:
            raise InputError(f"the policy names {file}, which is larger than {MAX_BYTES // 2**20} MiB")
        try:
            yield from reader(file)
        except (OSError, ValueError, RecursionError, csv.Error, pl.exceptions.PolarsError) as error:
            raise InputError(f"the policy names {file}, which cannot be read: {error}") from None


def _key(digest: str) -> str:
    return f"policy-files/{digest}.json"


def with_files(store: Lakehouse, policy: Policy, folder: Path) -> Policy:
    """The policy with the digests of its files, which are named from `folder`."""
    for name, reader in {"evaluation": _examples, "tools": _tools}.items():
        if (section := getattr(policy, name)).files:
            content = [value for path in section.files for value in _read(folder / Path(path).expanduser(), reader)]
            digest = hashlib.sha256((text := json.dumps(content)).encode()).hexdigest()
            if not store.objects.read_only:
                store.objects.put(_key(digest), text.encode())
            policy = policy.model_copy(update={name: section.model_copy(update={"digest": digest})})
    return policy


def kept_files(store: Lakehouse, digest: str | None) -> list[Any]:
    if (content := store.objects.get_json(_key(digest)) if digest else []) is None:
        raise InputError(f"the lakehouse lacks {_key(str(digest))}; run `sediment policy add` on the policy's file")
    return list(content)
