"""The child process of the built-in model: gets the GGUF file, then serves it."""

import os
from pathlib import Path

from engine.models import ModelError
from engine.models.builtin import SMOLLM3
from knowledge import hub
from knowledge.documents import Progress
from knowledge.folders import expand

PUBLISHED = {SMOLLM3: ("ggml-org/SmolLM3-3B-GGUF", "SmolLM3-Q4_K_M.gguf")}

# SmolLM3 thinks aloud unless told not to and handed an empty thought, which at its speed costs minutes.
_SMOLLM3_TEMPLATE = (
    "{% for message in messages %}{{ '<|im_start|>' + message.role + '\\n' }}"
    "{% if message.role == 'system' %}"
    "{{ '## Metadata\\n\\nReasoning Mode: /no_think\\n\\n## Custom Instructions\\n\\n' }}{% endif %}"
    "{{ message.content + '<|im_end|>\\n' }}{% endfor %}"
    "{% if add_generation_prompt %}{{ '<|im_start|>assistant\\n<think>\\n\\n</think>\\n' }}{% endif %}"
)

_servers: list[object] = []  # a server stops when it is collected


def serve(source: str, cache: str, key: str, context: int, slots: int, progress: Progress) -> str:
    """Returns the address, while the server's own threads go on."""
    import xllamacpp

    options = xllamacpp.CommonParams()
    options.model.path = str(obtain(source, Path(cache), progress))
    options.hostnames, options.port, options.api_keys = ["127.0.0.1"], 0, [key]
    options.cors_origins = "localhost"
    options.n_ctx, options.n_parallel = context * slots, slots
    options.cache_ram_mib = 0  # its default keeps up to 8 GB of old prompts
    options.ui, options.warmup, options.offline, options.verbosity = False, False, True, 1
    # llama.cpp counts the host's cores, and slows down badly in a container that may use only some.
    if hasattr(os, "sched_getaffinity") and (cores := len(os.sched_getaffinity(0))) < (os.cpu_count() or 0):
        options.cpuparams.n_threads = options.cpuparams_batch.n_threads = cores
    if source == SMOLLM3:
        options.chat_template = _SMOLLM3_TEMPLATE
    progress("Loading the built-in model")
    _servers.append(server := xllamacpp.Server(options))
    return str(server.listening_address)


def obtain(source: str, cache: Path, progress: Progress) -> Path:
    """`source` is a GGUF file's path, `owner/repo/file.gguf` on the hub, or a SmolLM's `owner/repo`."""
    if (path := expand(source)).is_file():
        with path.open("rb") as file:
            if file.read(4) != b"GGUF":
                raise ModelError(f"{path} is not a GGUF file. Set CREWROOM_GGUF to one, or unset it.")
        return path
    parts = source.split("/", 2)
    on_hub = len(parts) == (3 if source.lower().endswith(".gguf") else 2)
    if not on_hub or not source[0].isalnum():
        raise ModelError(
            f"CREWROOM_GGUF names {source}, which does not exist. Give a file's path, or owner/repo/file.gguf "
            "for one on Hugging Face."
        )

    def build(downloads: Path, out: Path) -> None:
        if len(parts) == 3:
            hub.fetch("/".join(parts[:2]), parts[2], downloads, progress).rename(out / "model.gguf")
            return
        if source in PUBLISHED:
            try:
                hub.fetch(*PUBLISHED[source], downloads, progress).rename(out / "model.gguf")
                return
            except hub.NotServed:
                progress("The ready-made model file is not served here; fetching the original weights")
        from engine.models.conversion import convert

        convert(source, downloads, out / "model.gguf", progress)

    return hub.make_once(cache, source, build, progress) / "model.gguf"
