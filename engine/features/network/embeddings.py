"""Each sample's embedding vector and patch tokens.

They are reused from an earlier analysis, read from the cache, or computed by the network.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from engine.core.dataset import Array
from engine.core.parallel import parallel_map
from engine.core.progress import Progress, iter_blocks
from engine.features.network import cache, graph, inference, weights
from engine.features.network.preprocess import NetworkInput
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples

STAGE = "Running the network"


@dataclass(frozen=True, eq=False, kw_only=True)
class Embeddings(Samples):
    """Samples whose values are the network's embedding vectors, each of unit length.

    The first half of a vector is the class token, which describes the whole image. The second half is the
    mean of the patch tokens.
    """

    # The cache key of each row of `pixels`, as uint8, shape (M, 32). See `NetworkInput.cache_keys`.
    keys: Array
    network_input: NetworkInput

    @property
    def has_patches(self) -> bool:
        """Whether the patches can be computed. That needs the original images and the network's weights."""
        return self.network_input.origin.dataset.saved_thumbnails is None and weights.is_installed()

    def input_indices(self, samples: Array) -> Array:
        """Convert indices of samples to indices into `network_input`."""
        return samples if self.rows is None else np.asarray(self.rows[samples])

    def patches(self, samples: Array, stage: str, progress: Progress) -> Iterator[Array]:
        """Yield the patch tokens of each sample. `samples` holds indices in ascending order.

        Each array has the shape (patches, width), and its rows have unit length.
        """
        indices = self.input_indices(samples)
        size = graph.PATCHES_PER_SIDE**2 * self.size // 2
        for part in iter_blocks(len(indices), 64):

            def report(_: str, done: int, total: int, start: int = part.start) -> None:
                progress(stage, start + done, len(indices))

            report("", 0, 0)
            with cache.open_cache("patches", progress) as patch_cache:
                patch_bytes = {
                    index: patch_cache.get(self.keys[index].tobytes()) or b""
                    for index in indices[part].tolist()
                }
            missing = np.array([index for index, data in patch_bytes.items() if len(data) != size], int)
            computed = _encode_and_cache(self.network_input, self.keys, missing, report)
            patch_bytes |= {index: patches.tobytes() for index, _, patches in computed}
            for data in patch_bytes.values():
                yield _to_unit_length(
                    np.frombuffer(data, np.int8).reshape(graph.PATCHES_PER_SIDE**2, -1).astype(np.float32)
                )


def extract(images: Samples, origin: SampleOrigin, progress: Progress) -> Embeddings:
    """Return the samples' embeddings. The network is run only for inputs that it has not seen before."""
    network_input = NetworkInput(replace(origin, earlier_features=None))
    count = len(origin.rows)
    known: dict[bytes, Array] = {}
    if isinstance(origin.earlier_features, Embeddings):
        known = dict(
            zip(map(bytes, origin.earlier_features.keys), origin.earlier_features.pixels, strict=True)
        )
    keys = np.empty((count, 32), np.uint8)
    missing = dict[bytes, int]()
    with cache.open_cache("vectors", progress) as vector_cache:
        for index, key in enumerate(network_input.cache_keys()):
            progress("Looking for known images", index, count)
            keys[index] = np.frombuffer(key, np.uint8)
            if key not in known and (data := vector_cache.get(key)):
                known[key] = np.frombuffer(data, "<f4")
            elif key not in known:
                missing.setdefault(key, index)
    for index, vector, _ in _encode_and_cache(
        network_input, keys, np.array(list(missing.values()), int), progress
    ):
        known[keys[index].tobytes()] = vector
    return Embeddings(
        np.array([known[key.tobytes()] for key in keys]), keys=keys, network_input=network_input
    )


def _encode_and_cache(
    network_input: NetworkInput, keys: Array, indices: Array, progress: Progress
) -> Iterator[tuple[int, Array, Array]]:
    """Run the network for these indices, and yield each index with its vector and its patches.

    Each result is cached at once, so that cancelling loses no finished work.
    """
    if not len(indices):
        return
    progress("Loading the network", 0, 0)
    inference.load_sessions()
    with (
        cache.open_cache("vectors", progress) as vector_cache,
        cache.open_cache("patches", progress) as patch_cache,
        parallel_map() as each,
    ):
        for done, (vector, patches) in enumerate(each(_encode, network_input.input_loaders(indices))):
            vector_cache.put(key := keys[indices[done]].tobytes(), vector.astype("<f4").tobytes())
            patch_cache.put(key, patches.tobytes())
            yield int(indices[done]), vector, patches
            progress(STAGE, done + 1, len(indices))


def _encode(load_input: Callable[[], Array]) -> tuple[Array, Array]:
    """Return one image's vector and patches.

    Each patch token is scaled and rounded to 8-bit integers, which keeps only its direction. This is done
    before caching, so that new and cached patches are identical.
    """
    tokens = _to_unit_length(inference.compute_tokens(load_input()))
    patches = tokens[1:]
    vector = _to_unit_length(np.concatenate([tokens[0], _to_unit_length(patches.mean(axis=0))]))
    return vector, np.rint(127 * patches / np.abs(patches).max(axis=1, keepdims=True)).astype(np.int8)


def _to_unit_length(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-20)))
