"""DINOv2, a vision transformer, as an ONNX graph that is built from the original published weights."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from engine.core.dataset import Array

INPUT_SIDE_PIXELS = 224
PATCH_SIDE_PIXELS = 14
PATCHES_PER_SIDE = INPUT_SIDE_PIXELS // PATCH_SIDE_PIXELS
ATTENTION_HEAD_WIDTH = 64  # Each attention head sees this many values of a token.
_RUNTIME_DOMAIN = "com.microsoft"  # ONNX Runtime's own operators are in this domain.


def build_layer_models(weights: Path) -> Iterator[bytes]:
    """Yield one serialised ONNX model for each layer, in order.

    Together, the models convert an image's pixels to tokens. The first model's input has the shape
    (1, patches, values per patch).
    """
    from safetensors import safe_open

    with safe_open(weights, "numpy") as file:
        count = sum(name.endswith("norm1.bias") for name in file.keys())  # noqa: SIM118
        parts: list[Callable[[_GraphBuilder], str]] = [
            partial(_add_encoder_layer, f"encoder.layer.{n}") for n in range(count)
        ]
        for part in [_add_embedding, *parts, _add_final_norm]:
            yield _GraphBuilder(file.get_tensor).build(part)


class _GraphBuilder:
    """Builds one ONNX graph, whose input is named "x".

    The methods `node`, `dense` and `layer_norm` add nodes, and return the name of their output.
    """

    def __init__(self, weight: Callable[[str], Array]) -> None:
        self.weight = weight
        self.nodes = list[Any]()
        self.constants = dict[str, Array]()

    def node(self, kind: str, *inputs: str | Array, **attributes: Any) -> str:
        from onnx import helper

        result = f"n{len(self.nodes)}"
        names = [
            value if isinstance(value, str) else f"{result}c{index}" for index, value in enumerate(inputs)
        ]
        self.constants |= {
            name: value for name, value in zip(names, inputs, strict=True) if not isinstance(value, str)
        }
        self.nodes.append(helper.make_node(kind, names, [result], **attributes))
        return result

    def dense(self, x: str, name: str, scale: Array | float = 1.0) -> str:
        matrix = self.weight(f"{name}.weight")
        bias = self.weight(f"{name}.bias")
        return self.node("Add", self.node("MatMul", x, matrix.reshape(len(bias), -1).T * scale), bias * scale)

    def layer_norm(self, x: str, name: str) -> str:
        gain = self.weight(f"{name}.weight")
        bias = self.weight(f"{name}.bias")
        return self.node("LayerNormalization", x, gain, bias, epsilon=1e-6)

    def build(self, add_nodes: Callable[[_GraphBuilder], str]) -> bytes:
        from onnx import TensorProto, helper, numpy_helper

        graph_input, graph_output = (
            helper.make_tensor_value_info(name, TensorProto.FLOAT, None) for name in ("x", add_nodes(self))
        )
        constants = [numpy_helper.from_array(values, name) for name, values in self.constants.items()]
        graph = helper.make_graph(self.nodes, "dinov2", [graph_input], [graph_output], constants)
        operator_sets = [helper.make_opsetid("", 18), helper.make_opsetid(_RUNTIME_DOMAIN, 1)]
        return bytes(helper.make_model(graph, opset_imports=operator_sets, ir_version=9).SerializeToString())


def _add_embedding(graph: _GraphBuilder) -> str:
    """Add the patch embedding, the position embedding and the class token.

    The position embedding was learned on a finer grid. It is resampled as in the reference implementation.
    """
    positions = graph.weight("embeddings.position_embeddings")
    side = round((positions.shape[1] - 1) ** 0.5)
    width = positions.shape[2]
    planes = positions[:, 1:].transpose(0, 2, 1).reshape(1, width, side, side)
    grid = graph.node(
        "Resize",
        planes,
        "",
        "",
        np.array([1, width, PATCHES_PER_SIDE, PATCHES_PER_SIDE], np.int64),
        mode="cubic",
    )
    grid = graph.node("Reshape", grid, np.array([1, width, -1], np.int64))
    patches = graph.dense("x", "embeddings.patch_embeddings.projection")
    patches = graph.node("Add", patches, graph.node("Transpose", grid, perm=[0, 2, 1]))
    return graph.node("Concat", graph.weight("embeddings.cls_token") + positions[:, :1], patches, axis=1)


def _add_encoder_layer(name: str, graph: _GraphBuilder) -> str:
    attention_scale, mlp_scale = (graph.weight(f"{name}.layer_scale{number}.lambda1") for number in "12")
    y = graph.layer_norm("x", f"{name}.norm1")
    parts = [graph.dense(y, f"{name}.attention.attention.{part}") for part in ("query", "key", "value")]
    y = graph.node(
        "MultiHeadAttention",
        *parts,
        domain=_RUNTIME_DOMAIN,
        num_heads=len(attention_scale) // ATTENTION_HEAD_WIDTH,
    )
    x = graph.node("Add", "x", graph.dense(y, f"{name}.attention.output.dense", attention_scale))
    y = graph.node(
        "Gelu", graph.dense(graph.layer_norm(x, f"{name}.norm2"), f"{name}.mlp.fc1"), domain=_RUNTIME_DOMAIN
    )
    return graph.node("Add", x, graph.dense(y, f"{name}.mlp.fc2", mlp_scale))


def _add_final_norm(graph: _GraphBuilder) -> str:
    return graph.layer_norm("x", "layernorm")
