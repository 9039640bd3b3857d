"""Widgets that show and change the selection that all views share."""
