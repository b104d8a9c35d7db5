"""SmolLM2 and SmolLM3 weights to GGUF without torch, for hubs that do not serve a ready-made file."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  # teaches numpy bfloat16
import numpy as np
from numpy.typing import NDArray
from safetensors import safe_open

from engine.models import ModelError
from knowledge import hub
from knowledge.documents import Progress

_FAMILIES = {"smollm3": (gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"), "llama": (gguf.MODEL_ARCH.LLAMA, "smollm")}
_Q4, _Q8 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0


def convert(repo: str, downloads: Path, target: Path, progress: Progress) -> None:
    def document(name: str) -> Any:
        return json.loads(hub.fetch(repo, name, downloads, progress).read_bytes())

    config = document("config.json")
    if config.get("model_type") not in _FAMILIES or "smollm" not in repo.lower():
        raise ModelError(f"Only SmolLM weights can be converted, not {repo}. Set CREWROOM_GGUF to a GGUF file.")
    try:
        names = sorted(set(document("model.safetensors.index.json")["weight_map"].values()))
    except hub.NotServed:
        names = ["model.safetensors"]
    shards = [hub.fetch(repo, name, downloads, progress) for name in names]
    architecture, pre_tokenizer = _FAMILIES[config["model_type"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[architecture])
    _describe(writer, config)
    writer.add_tokenizer_pre(pre_tokenizer)
    _add_vocabulary(writer, config, document("tokenizer.json"))
    if template := document("tokenizer_config.json").get("chat_template"):
        writer.add_chat_template(template)
    _add_tensors(writer, config, shards, gguf.get_tensor_name_map(architecture, config["num_hidden_layers"]), progress)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _describe(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_vocabulary(writer: gguf.GGUFWriter, config: dict[str, Any], tokenizer: dict[str, Any]) -> None:
    tokens = [(f"[PAD{number}]", gguf.TokenType.UNUSED) for number in range(config["vocab_size"])]
    for text, number in tokenizer["model"]["vocab"].items():
        tokens[number] = (text, gguf.TokenType.NORMAL)
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        tokens[added["id"]] = (added["content"], kind)
    writer.add_tokenizer_model("gpt2")
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)


def _add_tensors(
    writer: gguf.GGUFWriter,
    config: dict[str, Any],
    shards: list[Path],
    names: gguf.TensorNameMap,
    progress: Progress,
) -> None:
    size = sum(shard.stat().st_size for shard in shards)
    precision = _Q4 if size > 4e9 else _Q8  # smaller models lose too much at four bits
    done = 0
    for shard in shards:
        with safe_open(shard, framework="numpy") as tensors:
            for name in tensors.keys():  # noqa: SIM118
                progress(f"Converting the model, once only: {done / size:.0%}")
                weights = tensors.get_tensor(name)
                done += weights.nbytes
                target = names.get_name(name, try_suffixes=(".weight",))
                assert target, name
                if weights.ndim == 1:
                    writer.add_tensor(target, weights.astype(np.float32))
                    continue
                if ".q_proj." in name or ".k_proj." in name:
                    weights = _interleave(weights, config["hidden_size"] // config["num_attention_heads"])
                kind = precision if ".layers." in name else _Q8
                blocks = [
                    gguf.quantize(weights[row : row + 4096].astype(np.float32), kind)
                    for row in range(0, len(weights), 4096)
                ]
                writer.add_tensor(target, np.concatenate(blocks), raw_dtype=kind)


def _interleave(weights: NDArray[Any], head_size: int) -> NDArray[Any]:
    """Hugging Face keeps a head's rotary pairs in two halves; ggml wants them side by side."""
    return weights.reshape(-1, 2, head_size // 2, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)
