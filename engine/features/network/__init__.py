"""Learned features: a pretrained network, run on this computer."""
