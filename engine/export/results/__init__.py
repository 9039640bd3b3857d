"""Drawings and tables of the further results. Each function takes a result that the caller holds."""
