"""Recordings and other ordered samples: the time course of each component."""
