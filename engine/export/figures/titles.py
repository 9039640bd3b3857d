"""The figures that every analysis has, by the names of their files."""

TITLES = {
    "images": "Images",
    "eigenimages": "Eigenimages",
    "ccr": "Cumulative contribution ratio",
    "scatter": "Projection scatter",
    "dendrogram": "Dendrogram",
    "reconstruction": "Reconstruction",
    "histogram": "Histogram of scores",
    "scree": "Scree plot",
    "distances": "Pairwise distances",
    "axes": "Principal axes",
}
