"""Run the network, by ONNX Runtime."""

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

IMAGENET_MEAN, IMAGENET_DEVIATION = np.array(
    [(0.485, 0.456, 0.406), (0.229, 0.224, 0.225)], np.float32
)  # of ImageNet

_loading = threading.Lock()


def compute_tokens(picture: Array) -> Array:
    """(1 + GRID², width) for the whole and then for each patch, of (SIDE, SIDE, 3) values from 0 to 1.

    It takes one core and frees the GIL. A picture a core is quicker than the cores sharing each picture.
    """
    cells = (
        ((picture - IMAGENET_MEAN) / IMAGENET_DEVIATION)
        .astype(np.float32)
        .reshape(PATCHES_PER_SIDE, PATCH_SIDE_PIXELS, PATCHES_PER_SIDE, PATCH_SIDE_PIXELS, 3)
    )
    tokens = cells.transpose(0, 2, 4, 1, 3).reshape(1, PATCHES_PER_SIDE**2, -1)
    for session in load_sessions():
        [tokens] = session.run(None, {"x": tokens})
    return np.asarray(tokens[0])


def load_sessions() -> list[Any]:
    if not weights.is_installed():
        weights.verify()  # which says what is wrong
    with _loading:
        return _create_sessions(weights.SHA256)


@lru_cache(1)
def _create_sessions(_checksum: str) -> list[Any]:
    """Importing onnx, or making one session of all the layers, would hold the GIL for most of a second."""
    path = weights.verify()
    # Its official builds report to their makers unless this is set before they are loaded.
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level, options.enable_cpu_mem_arena = 1, 3, False
    try:
        with closing(ChildProcess(graph.__name__)) as child:
            layers = child.results(graph.build_layer_models, path)
            return [onnxruntime.InferenceSession(one, options, ["CPUExecutionProvider"]) for one in layers]
    except ChildDiedError as error:
        raise InputError("Loading the network was stopped, perhaps for lack of memory. Try again.") from error
