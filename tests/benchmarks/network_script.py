"""The same work with transformers on PyTorch: python network_script.py FOLDER OUT"""

import sys
import time
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from sklearn.decomposition import PCA
from torch.nn.functional import normalize
from transformers import AutoModel

if __name__ == "__main__":
    network, vectors = AutoModel.from_pretrained("facebook/dinov2-small"), []
    paths, start = sorted(Path(sys.argv[1]).glob("*/*.jpg")), time.perf_counter()
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    with torch.inference_mode():
        for first in range(0, len(paths), 8):  # This batch size was the fastest of 1, 8 and 16.
            images = [Image.open(path).convert("RGB").resize((224, 224)) for path in paths[first : first + 8]]
            values = torch.tensor(np.array(images)).permute(0, 3, 1, 2).contiguous() / 255
            tokens = normalize(network(pixel_values=(values - mean) / deviation).last_hidden_state, dim=2)
            vectors.append(normalize(torch.cat([tokens[:, 0], normalize(tokens[:, 1:].mean(1))], 1)))
    seconds = time.perf_counter() - start
    np.savez(sys.argv[2], eigenvalues=PCA(0.8).fit(torch.cat(vectors)).explained_variance_, seconds=seconds)
