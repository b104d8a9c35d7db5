"""Turns a BERT checkpoint into an int8 ONNX graph, without torch.

Building from the original weights, rather than taking a published export, gives every installation the same
vectors whichever files its hub mirror serves.
"""

import json
import shutil
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

from knowledge import hub
from knowledge.documents import Progress


def prepare(repo: str, cache: str, progress: Progress) -> None:
    """Leaves `model.onnx` and `tokenizer.json` in the model's folder."""

    def build(downloads: Path, out: Path) -> None:
        config, tokenizer, weights = (
            hub.fetch(repo, name, downloads, progress)
            for name in ("config.json", "tokenizer.json", "model.safetensors")
        )
        progress("Converting the embedding model")
        onnx.save(convert(json.loads(config.read_bytes()), load_file(weights)), out / "model.onnx")
        shutil.copy(tokenizer, out / "tokenizer.json")

    hub.make_once(Path(cache), repo, build, progress)


def convert(config: dict[str, Any], weights: dict[str, NDArray[Any]]) -> onnx.ModelProto:
    """A graph from `ids` and `mask`, both [batch, tokens], to `hidden`, [batch, tokens, width]."""
    graph = _Graph(weights, config["layer_norm_eps"])
    hidden = graph.embeddings()
    for layer in range(config["num_hidden_layers"]):
        at = f"encoder.layer.{layer}"
        parts = [graph.linear(hidden, f"{at}.attention.self.{part}") for part in ("query", "key", "value")]
        attended = graph.fused("MultiHeadAttention", *parts, "", "mask", num_heads=config["num_attention_heads"])
        hidden = graph.output(attended, hidden, f"{at}.attention.output")
        wide = graph.fused("Gelu", graph.linear(hidden, f"{at}.intermediate.dense"))
        hidden = graph.output(wide, hidden, f"{at}.output")
    graph.nodes.append(helper.make_node("Identity", [hidden], ["hidden"]))
    inputs = [helper.make_tensor_value_info(n, TensorProto.INT32, ["batch", "tokens"]) for n in ("ids", "mask")]
    output = helper.make_tensor_value_info("hidden", TensorProto.FLOAT, ["batch", "tokens", config["hidden_size"]])
    return helper.make_model(
        helper.make_graph(graph.nodes, "bert", inputs, [output], graph.constants),
        opset_imports=[helper.make_opsetid("", 17), helper.make_opsetid("com.microsoft", 1)],
        ir_version=9,
    )


def _int8(matrix: NDArray[Any], axis: int, top: int) -> tuple[NDArray[np.int8], NDArray[np.float32]]:
    scale = np.maximum(np.abs(matrix).max(axis=axis, keepdims=True), 1e-12) / top
    return np.round(matrix / scale).astype(np.int8), scale.astype(np.float32)


class _Graph:
    def __init__(self, weights: dict[str, NDArray[Any]], epsilon: float) -> None:
        self.weights = weights
        self.epsilon = epsilon
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def node(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        names = []
        for value in inputs:
            if not isinstance(value, str):
                self.constants.append(numpy_helper.from_array(value, f"c{len(self.constants)}"))
            names.append(value if isinstance(value, str) else self.constants[-1].name)
        self.nodes.append(helper.make_node(operator, names, [f"n{len(self.nodes)}"], **attributes))
        return str(self.nodes[-1].output[0])

    def fused(self, operator: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        return self.node(operator, *inputs, domain="com.microsoft", **attributes)

    def embeddings(self) -> str:
        table, scale = _int8(self.weights["embeddings.word_embeddings.weight"], axis=1, top=127)
        rows = self.node("Cast", self.node("Gather", table, "ids"), to=TensorProto.FLOAT)
        words = self.node("Mul", rows, self.node("Gather", scale, "ids"))
        positions = self.weights["embeddings.position_embeddings.weight"]
        positions = positions + self.weights["embeddings.token_type_embeddings.weight"][0]
        length = self.node("Shape", "ids", start=1)
        summed = self.node("Add", words, self.node("Slice", positions, np.array([0], np.int64), length))
        return self.node("LayerNormalization", summed, *self._norm("embeddings"), epsilon=self.epsilon)

    def linear(self, value: str, name: str) -> str:
        # Seven bits: with eight, processors without VNNI overflow while summing products.
        matrix, scale = _int8(self.weights[f"{name}.weight"].T, axis=0, top=63)
        return self.fused("DynamicQuantizeMatMul", value, matrix, scale[0], "", self.weights[f"{name}.bias"])

    def output(self, value: str, residual: str, name: str) -> str:
        dense = self.linear(value, f"{name}.dense")
        return self.fused("SkipLayerNormalization", dense, residual, *self._norm(name), epsilon=self.epsilon)

    def _norm(self, name: str) -> tuple[NDArray[Any], NDArray[Any]]:
        return self.weights[f"{name}.LayerNorm.weight"], self.weights[f"{name}.LayerNorm.bias"]
