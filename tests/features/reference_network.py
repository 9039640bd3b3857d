"""A script that writes reference_vectors.npy with the network's reference implementation.

It needs the packages torch and transformers.
"""

from pathlib import Path

import numpy as np
from PIL import Image

from tests.drawn import scene

VECTORS = Path(__file__).with_name("reference_vectors.npy")
SIZES = ((300, 240), (224, 224), (260, 500))

if __name__ == "__main__":
    import torch
    from torch.nn.functional import normalize
    from transformers import AutoModel

    images = [scene(seed, size).resize((224, 224), Image.BICUBIC) for seed, size in enumerate(SIZES)]
    values = (np.array(images) / 255 - (0.485, 0.456, 0.406)) / (0.229, 0.224, 0.225)
    with torch.inference_mode():
        network = AutoModel.from_pretrained("facebook/dinov2-small")
        tokens = network(pixel_values=torch.tensor(values).float().permute(0, 3, 1, 2)).last_hidden_state
    tokens = normalize(tokens, dim=2)
    np.save(VECTORS, normalize(torch.cat([tokens[:, 0], normalize(tokens[:, 1:].mean(1))], 1)).numpy())
