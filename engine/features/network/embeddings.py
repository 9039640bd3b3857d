"""Each sample's vector and patches: from an earlier analysis, from the cache, or else from the network."""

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
    """Of unit length: half is the token for the whole picture, and half the mean of the patches' tokens."""

    keys: Array  # (M, 32) uint8, for each row of `pixels`; see `Sight.keys`
    network_input: NetworkInput

    @property
    def has_patches(self) -> bool:
        """Not in a saved analysis without its images, or on a computer without the network."""
        return self.network_input.origin.dataset.saved_thumbnails is None and weights.is_installed()

    def input_indices(self, samples: Array) -> Array:
        """In the sight, of these samples."""
        return samples if self.rows is None else np.asarray(self.rows[samples])

    def patches(self, samples: Array, stage: str, progress: Progress) -> Iterator[Array]:
        """(GRID², width) unit rows for each of these ascending samples."""
        places, size = self.input_indices(samples), graph.PATCHES_PER_SIDE**2 * self.size // 2
        for part in iter_blocks(len(places), 64):

            def report(_: str, done: int, total: int, start: int = part.start) -> None:
                progress(stage, start + done, len(places))

            report("", 0, 0)
            with cache.open_cache("patches", progress) as shelf:
                held = {
                    place: shelf.get(self.keys[place].tobytes()) or b"" for place in places[part].tolist()
                }
            lacking = np.array([place for place, data in held.items() if len(data) != size], int)
            made = _encode_and_cache(self.network_input, self.keys, lacking, report)
            held |= {place: patches.tobytes() for place, _, patches in made}
            for data in held.values():
                yield _to_unit_length(
                    np.frombuffer(data, np.int8).reshape(graph.PATCHES_PER_SIDE**2, -1).astype(np.float32)
                )


def extract(pictures: Samples, origin: SampleOrigin, progress: Progress) -> Embeddings:
    sight, count = NetworkInput(replace(origin, earlier_features=None)), len(origin.rows)
    known: dict[bytes, Array] = {}
    if isinstance(origin.earlier_features, Embeddings):
        known = dict(
            zip(map(bytes, origin.earlier_features.keys), origin.earlier_features.pixels, strict=True)
        )
    keys, lacking = np.empty((count, 32), np.uint8), dict[bytes, int]()
    with cache.open_cache("vectors", progress) as shelf:
        for place, key in enumerate(sight.cache_keys()):
            progress("Looking for known images", place, count)
            keys[place] = np.frombuffer(key, np.uint8)
            if key not in known and (data := shelf.get(key)):
                known[key] = np.frombuffer(data, "<f4")
            elif key not in known:
                lacking.setdefault(key, place)
    for place, vector, _ in _encode_and_cache(sight, keys, np.array(list(lacking.values()), int), progress):
        known[keys[place].tobytes()] = vector
    return Embeddings(np.array([known[key.tobytes()] for key in keys]), keys=keys, network_input=sight)


def _encode_and_cache(
    sight: NetworkInput, keys: Array, places: Array, progress: Progress
) -> Iterator[tuple[int, Array, Array]]:
    """Each place with its vector and patches. They are cached at once, so that cancelling loses none."""
    if not len(places):
        return
    progress("Loading the network", 0, 0)
    inference.load_sessions()
    with (
        cache.open_cache("vectors", progress) as vectors,
        cache.open_cache("patches", progress) as patches,
        parallel_map() as each,
    ):
        for done, (vector, own) in enumerate(each(_encode, sight.input_loaders(places))):
            vectors.put(key := keys[places[done]].tobytes(), vector.astype("<f4").tobytes())
            patches.put(key, own.tobytes())
            yield int(places[done]), vector, own
            progress(STAGE, done + 1, len(places))


def _encode(picture: Callable[[], Array]) -> tuple[Array, Array]:
    """The patches are kept as directions in 8 bits, and are the same whether fresh or cached."""
    tokens = _to_unit_length(inference.compute_tokens(picture()))
    patches = tokens[1:]
    vector = _to_unit_length(np.concatenate([tokens[0], _to_unit_length(patches.mean(axis=0))]))
    return vector, np.rint(127 * patches / np.abs(patches).max(axis=1, keepdims=True)).astype(np.int8)


def _to_unit_length(rows: Array) -> Array:
    return np.asarray(rows / np.maximum(np.linalg.norm(rows, axis=-1, keepdims=True), np.float32(1e-20)))
