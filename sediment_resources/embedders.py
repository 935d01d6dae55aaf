"""The model that turns a query into a vector, which SEDIMENT_EMBEDDER names as KIND:MODEL."""

from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from sediment_resources.errors import ResourceError
from sediment_resources.extras import optional

MAX_TOKENS = 256  # as in Chroma's default function
Embedder = Callable[[list[str]], Any]


def _onnx(model: str) -> Embedder:
    """A sentence encoder with mean pooling, from a folder or the Hugging Face Hub."""
    runtime, hub, tokenizers = (optional(name, "chroma") for name in ("onnxruntime", "huggingface_hub", "tokenizers"))
    runtime.disable_telemetry_events()

    def file(name: str) -> str:
        folder = Path(model).expanduser()
        return str(folder / name if folder.is_dir() else hub.hf_hub_download(model, name))

    tokenizer = tokenizers.Tokenizer.from_file(file("tokenizer.json"))
    tokenizer.enable_truncation(MAX_TOKENS)
    tokenizer.no_padding()
    session = runtime.InferenceSession(file("onnx/model.onnx"), providers=["CPUExecutionProvider"])

    def embed(text: str) -> Any:
        ids = np.array([tokenizer.encode(text).ids], np.int64)
        given = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
        mean = session.run(None, {part.name: given[part.name] for part in session.get_inputs()})[0][0].mean(axis=0)
        return mean / np.linalg.norm(mean)

    return lambda texts: list(map(embed, texts))


@cache
def _embedder(kind: str, model: str) -> Embedder:
    if kind == "onnx":
        return _onnx(model)
    known = optional("chromadb.utils.embedding_functions", "chroma").known_embedding_functions
    if kind not in known:
        raise ValueError(f"it must be KIND:MODEL, with onnx or one of Chroma's kinds: {', '.join(sorted(known))}")
    return known[kind](**{"model_name": model} if model else {})  # type: ignore[no-any-return]


def embed(embedder: str, text: str) -> Any:
    kind, _, model = embedder.partition(":")
    try:
        return np.asarray(_embedder(kind, model)([text])[0])
    except Exception as error:  # each provider has errors of its own
        raise ResourceError(f"SEDIMENT_EMBEDDER {embedder}: {error}") from None
