"""Tools that show how samples group: the dendrogram, distances, cluster summaries and the t-SNE map."""
