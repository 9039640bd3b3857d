"""Inference of the network with ONNX Runtime."""

import os
import threading
from contextlib import closing
from functools import lru_cache
from typing import Any

import numpy as np

from engine.core.dataset import Array
from engine.core.processes import ChildDiedError, ChildProcess
from engine.errors import InputError
from engine.features.network import graph, weights
from engine.features.network.graph import PATCH_SIDE_PIXELS, PATCHES_PER_SIDE

IMAGENET_MEAN = np.array((0.485, 0.456, 0.406), np.float32)
IMAGENET_DEVIATION = np.array((0.229, 0.224, 0.225), np.float32)

_loading = threading.Lock()


def compute_tokens(image: Array) -> Array:
    """Return the tokens (1 + patches, width) of an image: the class token, and then one for each patch.

    The image is RGB, has the network's input size, and has values from 0 to 1. The call uses one core and
    releases the GIL. Running one image on each core is faster than splitting each image among the cores.
    """
    patches = (
        ((image - IMAGENET_MEAN) / IMAGENET_DEVIATION)
        .astype(np.float32)
        .reshape(PATCHES_PER_SIDE, PATCH_SIDE_PIXELS, PATCHES_PER_SIDE, PATCH_SIDE_PIXELS, 3)
    )
    tokens = patches.transpose(0, 2, 4, 1, 3).reshape(1, PATCHES_PER_SIDE**2, -1)
    for session in load_sessions():
        [tokens] = session.run(None, {"x": tokens})
    return np.asarray(tokens[0])


def load_sessions() -> list[Any]:
    """Return an ONNX Runtime session for each layer. The sessions are created on the first call."""
    if not weights.is_installed():
        weights.verify()  # This raises an error that says what is wrong with the weights.
    with _loading:
        return _create_sessions(weights.SHA256)


@lru_cache(1)
def _create_sessions(_checksum: str) -> list[Any]:
    """Build the layers in a child process, and create a session for each layer.

    Importing onnx here, or creating one session for all layers, would hold the GIL for most of a second.
    """
    path = weights.verify()
    # ONNX Runtime's official builds send telemetry, unless this variable is set before they are imported.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    options.enable_cpu_mem_arena = False
    try:
        with closing(ChildProcess(graph.__name__)) as child:
            layers = child.results(graph.build_layer_models, path)
            return [
                onnxruntime.InferenceSession(layer, options, ["CPUExecutionProvider"]) for layer in layers
            ]
    except ChildDiedError as error:
        raise InputError("Loading the network was stopped, perhaps for lack of memory. Try again.") from error
