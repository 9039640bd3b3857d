"""PCA and its two-dimensional variants."""
