"""Text to unit vectors, on this machine."""

import asyncio
import functools
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from knowledge import child, hub
from knowledge.documents import Progress, quiet
from knowledge.errors import DownloadError

Vectors = NDArray[np.float32]

_BATCH = 16


class Embedder:
    """The multilingual MiniLM, downloaded and converted on first use."""

    name = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
    dimensions = 384
    max_tokens = 128

    def __init__(self, cache: Path | None = None) -> None:
        self._cache = cache or hub.default_cache()
        self._folder = hub.model_folder(self._cache, self.name)
        self._loading = asyncio.Lock()
        self._loaded = False

    async def load(self, progress: Progress = quiet) -> None:
        async with self._loading:
            if self._loaded:
                return
            try:
                if not self._folder.exists():
                    arguments = {"repo": self.name, "cache": str(self._cache)}
                    await child.call("knowledge.bert_onnx:prepare", arguments, progress)
            except child.ChildCrashed as error:
                raise DownloadError(
                    f"Converting the embedding model failed ({error}). It needs 2 GB of free memory. "
                    f"Delete {self._cache / 'downloads'} and try again."
                ) from error
            progress("Loading the embedding model")
            await asyncio.to_thread(_open, self._folder)
            self._loaded = True

    def count_tokens(self, text: str) -> int:
        """Blocks, and needs `load` first."""
        tokenizer, _ = _open(self._folder)
        return len(tokenizer.encode(text, add_special_tokens=False, padding=None, truncation=None).ids)

    async def embed(self, texts: Sequence[str], progress: Progress = quiet) -> Vectors:
        await self.load(progress)
        vectors = np.empty((len(texts), self.dimensions), np.float32)
        by_length = sorted(range(len(texts)), key=lambda row: len(texts[row]))  # less padding
        for start in range(0, len(texts), _BATCH):
            if start:
                progress(f"Embedding passage {start:,} of {len(texts):,}")
            rows = by_length[start : start + _BATCH]
            vectors[rows] = await asyncio.to_thread(self._embed, [texts[row] for row in rows])
        return vectors

    def _embed(self, texts: list[str]) -> Vectors:
        tokenizer, session = _open(self._folder)
        encodings = tokenizer.encode_batch([text.encode(errors="replace").decode() for text in texts])
        ids = np.array([encoding.ids for encoding in encodings], np.int32)
        mask = np.array([encoding.attention_mask for encoding in encodings], np.int32)
        (hidden,) = session.run(None, {"ids": ids, "mask": mask})
        summed = (hidden * mask[:, :, None]).sum(axis=1)
        return np.asarray(summed / np.linalg.norm(summed, axis=1, keepdims=True), np.float32)


@functools.cache
def _open(folder: Path) -> tuple[Any, Any]:
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # read at import
    import onnxruntime
    from tokenizers import Tokenizer

    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")  # the chat model needs the cores
    try:
        return (
            Tokenizer.from_file(str(folder / "tokenizer.json")).compile(),
            onnxruntime.InferenceSession(folder / "model.onnx", options, providers=["CPUExecutionProvider"]),
        )
    except Exception as error:  # neither library has a root error of its own
        raise DownloadError(
            f"The embedding model in {folder} is damaged. Delete that folder, and it will be downloaded again."
        ) from error
