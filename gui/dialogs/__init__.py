"""Dialogs. None runs an event loop of its own: each opens, returns, and calls back."""
