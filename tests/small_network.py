"""A network of DINOv2's design with few, random weights, and the same computation in plain NumPy."""

import hashlib

import numpy as np
from safetensors.numpy import save
from scipy.special import erf, softmax

from engine.features.network import weights

WIDTH, LAYERS = 128, 2


def arrays():
    random, made = np.random.default_rng(0), {}

    def dense(name, outputs, *inputs):
        made[f"{name}.weight"] = random.normal(size=(outputs, *inputs)) / np.prod(inputs) ** 0.5
        made[f"{name}.bias"] = random.normal(0, 0.05, outputs)

    def norm(name):
        made[f"{name}.weight"], made[f"{name}.bias"] = random.normal(((1,), (0,)), 0.05, (2, WIDTH))

    made["embeddings.cls_token"] = random.normal(0, 0.1, (1, 1, WIDTH))
    made["embeddings.position_embeddings"] = random.normal(0, 0.02, (1, 257, WIDTH))
    dense("embeddings.patch_embeddings.projection", WIDTH, 3, 14, 14)
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        for part in ("attention.query", "attention.key", "attention.value", "output.dense"):
            dense(f"{layer}.attention.{part}", WIDTH, WIDTH)
        dense(f"{layer}.mlp.fc1", WIDTH, WIDTH)
        dense(f"{layer}.mlp.fc2", WIDTH, WIDTH)
        for number in "12":
            norm(f"{layer}.norm{number}")
            made[f"{layer}.layer_scale{number}.lambda1"] = random.uniform(0.2, 0.6, WIDTH)
    norm("layernorm")
    return {name: values.astype(np.float32) for name, values in made.items()}


FILE = save(arrays())


def expect(monkeypatch):
    """Make its file the one that is expected."""
    monkeypatch.setattr(weights, "SHA256", hashlib.sha256(FILE).hexdigest())
    monkeypatch.setattr(weights, "FILE_BYTES", len(FILE))


def install(monkeypatch):
    expect(monkeypatch)
    weights.path().parent.mkdir(parents=True, exist_ok=True)
    weights.path().write_bytes(FILE)


def vector_of(picture):
    """For (224, 224, 3) from 0 to 1."""
    own = arrays()

    def dense(x, name):
        return x @ own[f"{name}.weight"].reshape(len(own[f"{name}.bias"]), -1).T + own[f"{name}.bias"]

    def norm(x, name):
        x = (x - x.mean(axis=1, keepdims=True)) / np.sqrt(x.var(axis=1, keepdims=True) + 1e-6)
        return x * own[f"{name}.weight"] + own[f"{name}.bias"]

    def unit(x):
        return x / np.linalg.norm(x, axis=-1, keepdims=True)

    planes = ((picture - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)).transpose(2, 0, 1)
    cells = [planes[:, y : y + 14, x : x + 14].ravel() for y in range(0, 224, 14) for x in range(0, 224, 14)]
    x = np.vstack(
        [own["embeddings.cls_token"][0], dense(np.array(cells), "embeddings.patch_embeddings.projection")]
    )
    x = x + own["embeddings.position_embeddings"][0]
    for layer in (f"encoder.layer.{number}" for number in range(LAYERS)):
        y = norm(x, f"{layer}.norm1")
        parts = (
            np.hsplit(dense(y, f"{layer}.attention.attention.{part}"), 2)
            for part in ("query", "key", "value")
        )
        y = np.hstack([softmax(q @ k.T / 8, axis=1) @ v for q, k, v in zip(*parts, strict=True)])
        x = x + dense(y, f"{layer}.attention.output.dense") * own[f"{layer}.layer_scale1.lambda1"]
        y = dense(norm(x, f"{layer}.norm2"), f"{layer}.mlp.fc1")
        x = (
            x
            + dense(y * (1 + erf(y / 2**0.5)) / 2, f"{layer}.mlp.fc2") * own[f"{layer}.layer_scale2.lambda1"]
        )
    tokens = unit(norm(x, "layernorm"))
    return unit(np.r_[tokens[0], unit(tokens[1:].mean(axis=0))])
