"""Where the classes come from."""
