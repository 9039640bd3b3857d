"""The tools: a module or package each, with a row in `engine.core.catalog.TOOLS`. See `tool.Tool`."""
