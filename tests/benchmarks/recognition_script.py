"""The script that people write today for an accuracy: python recognition_script.py MNIST_FOLDER"""

import gzip
import sys
from pathlib import Path

import numpy as np
from sklearn.decomposition import PCA
from sklearn.neighbors import KNeighborsClassifier


def part(name):
    images, labels = (
        np.frombuffer(gzip.decompress(Path(sys.argv[1], f"{name}-{kind}-ubyte.gz").read_bytes()), np.uint8)
        for kind in ("images-idx3", "labels-idx1")
    )
    return images[16:].reshape(-1, 784) / 255, labels[8:]


if __name__ == "__main__":
    (train, classes), (test, truth), pca = part("train"), part("t10k"), PCA(0.8)
    classifier = KNeighborsClassifier(1).fit(pca.fit_transform(train), classes)
    print(classifier.score(pca.transform(test), truth))
