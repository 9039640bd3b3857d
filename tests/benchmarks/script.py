"""The script that people write today: python script.py FOLDER OUT [WIDTH HEIGHT]"""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from sklearn.decomposition import PCA

if __name__ == "__main__":
    size, rows = tuple(map(int, sys.argv[3:])), []
    for path in sorted(Path(sys.argv[1]).rglob("*.*")):
        image = Image.open(path).convert("L")
        rows.append(np.asarray(image.resize(size) if size else image).ravel())
    pca = PCA(0.8)
    np.savez(sys.argv[2], scores=pca.fit_transform(np.array(rows) / 255), eigenvalues=pca.explained_variance_)
