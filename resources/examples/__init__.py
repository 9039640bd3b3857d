"""The bundled examples and the scripts that make them."""
