"""Hierarchical clustering: the tree, its linkage, and the dip test."""
