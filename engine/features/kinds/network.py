"""Features from the pretrained network. `engine.features.network` has the code that runs it."""

from engine.core.progress import Progress
from engine.features.kinds.extractor import Arrays, Extractor, FeatureDescription, StoredArrays
from engine.features.network import embeddings
from engine.features.network.graph import INPUT_SIDE_PIXELS
from engine.features.network.preprocess import NetworkInput
from engine.features.network.weights import MODEL_NAME
from engine.features.origin import SampleOrigin
from engine.features.samples import Samples

KEY_BYTES = 32  # Each vector is saved with the SHA-256 hash of the network's input.
VECTOR_LENGTHS = range(2, 1 << 16, 2)  # A vector has two halves of equal length.


class NetworkExtractor(Extractor):
    """Uses the network's embedding vectors as the features.

    A saved analysis holds the vectors, so it can be opened without the source files or the network.
    """

    def extract(self, images: Samples, origin: SampleOrigin, progress: Progress) -> Samples:
        return embeddings.extract(images, origin, progress)

    def describe(self) -> FeatureDescription:
        return FeatureDescription(
            title="Network (learned features)",
            name="network",
            plural="network's vectors",
            methods_sentence=(
                f"Each image was scaled to {INPUT_SIDE_PIXELS} × {INPUT_SIDE_PIXELS} pixels "
                "and passed through the pretrained network "
                f"DINOv2 ({MODEL_NAME}; Oquab et al., 2023). "
                "Its vector joined the class token and the mean of the patch tokens, "
                "each of unit length, and was itself scaled to unit length."
            ),
            uses_working_size=False,
        )

    def save(self, features: Samples) -> Arrays:
        assert isinstance(features, embeddings.Embeddings)
        return {"vectors": features.pixels, "keys": features.keys}

    def read(self, stored: StoredArrays, count: int, shape: tuple[int, ...]) -> Arrays:
        return {
            "vectors": stored.array("vectors", "<f4", count, VECTOR_LENGTHS),
            "keys": stored.array("keys", "u1", count, KEY_BYTES),
        }

    def load(self, arrays: Arrays, images: Samples, origin: SampleOrigin) -> Samples:
        return embeddings.Embeddings(
            arrays["vectors"], keys=arrays["keys"], network_input=NetworkInput(origin)
        )
