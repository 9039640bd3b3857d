"""A small network with DINOv2's architecture and random weights, and a NumPy reference for its output."""

import hashlib

import numpy as np
from safetensors.numpy import save
from scipy.special import erf, softmax

from engine.features.network import weights

WIDTH = 128
LAYERS = 2


def arrays():
    """Return the seeded random weights, under the names that DINOv2 uses."""
    random = np.random.default_rng(0)
    tensors = {}

    def dense(name, outputs, *inputs):
        tensors[f"{name}.weight"] = random.normal(size=(outputs, *inputs)) / np.prod(inputs) ** 0.5
        tensors[f"{name}.bias"] = random.normal(0, 0.05, outputs)

    def norm(name):
        tensors[f"{name}.weight"], tensors[f"{name}.bias"] = random.normal(((1,), (0,)), 0.05, (2, WIDTH))

    tensors["embeddings.cls_token"] = random.normal(0, 0.1, (1, 1, WIDTH))
    tensors["embeddings.position_embeddings"] = random.normal(0, 0.02, (1, 257, WIDTH))
    dense("embeddings.patch_embeddings.projection", WIDTH, 3, 14, 14)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            dense(f"{layer}.attention.{part}", WIDTH, WIDTH)
        dense(f"{layer}.mlp.fc1", WIDTH, WIDTH)
        dense(f"{layer}.mlp.fc2", WIDTH, WIDTH)
        for number in "12":
            norm(f"{layer}.norm{number}")
            tensors[f"{layer}.layer_scale{number}.lambda1"] = random.uniform(0.2, 0.6, WIDTH)
    norm("layernorm")
    return {name: values.astype(np.float32) for name, values in tensors.items()}


FILE = save(arrays())


def expect(monkeypatch):
    """Make EigenLens accept the small network's file in place of the real weights."""
    monkeypatch.setattr(weights, "SHA256", hashlib.sha256(FILE).hexdigest())
    monkeypatch.setattr(weights, "FILE_BYTES", len(FILE))


def install(monkeypatch):
    """Put the small network's weights into the cache folder, as if they had been downloaded."""
    expect(monkeypatch)
    weights.path().parent.mkdir(parents=True, exist_ok=True)
    weights.path().write_bytes(FILE)


def vector_of(image):
    """Return the embedding of an image (224, 224, 3) with values from 0 to 1."""
    tensors = arrays()

    def dense(x, name):
        return (
            x @ tensors[f"{name}.weight"].reshape(len(tensors[f"{name}.bias"]), -1).T
            + tensors[f"{name}.bias"]
        )

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * tensors[f"{name}.weight"] + tensors[f"{name}.bias"]

    def unit(x):
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    planes = ((image - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    patches = [
        planes[:, y : y + 14, x : x + 14].ravel() for y in range(0, 224, 14) for x in range(0, 224, 14)
    ]
    x = np.vstack(
        [
            tensors["embeddings.cls_token"][0],
            dense(np.array(patches), "embeddings.patch_embeddings.projection"),
        ]
    )
    x = x + tensors["embeddings.position_embeddings"][0]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        y = norm(x, f"{layer}.norm1")
        parts = (
            np.hsplit(dense(y, f"{layer}.attention.attention.{part}"), 2)
            for part in ("query", "key", "value")
        )
        y = np.hstack([softmax(q @ k.T / 8, axis=1) @ v for q, k, v in zip(*parts, strict=True)])
        x = x + dense(y, f"{layer}.attention.output.dense") * tensors[f"{layer}.layer_scale1.lambda1"]
        y = dense(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        x = (
            x
            + dense(y * (1 + erf(y / 2**0.5)) / 2, f"{layer}.mlp.fc2")
            * tensors[f"{layer}.layer_scale2.lambda1"]
        )
    tokens = unit(norm(x, "layernorm"))
    return unit(np.r_[tokens[0], unit(tokens[1:].mean(axis=0))])
