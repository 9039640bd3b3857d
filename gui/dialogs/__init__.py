"""The dialogs. None of them blocks: each opens, returns at once, and reports its result by a callback."""
