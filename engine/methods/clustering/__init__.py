"""Hierarchical clustering: the tree, its linkage, k-means for large sets, and the dip test."""
