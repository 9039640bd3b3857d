"""Icons and bundled examples, read through importlib.resources."""
