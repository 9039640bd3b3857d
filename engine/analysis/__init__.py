"""The analysis tools. Each is a module or package that is listed in `engine.core.catalog.TOOLS`.

`tool.Tool` describes what a tool declares.
"""
