"""Views of how the samples group: the dendrogram, cluster summaries and the distance matrix."""
