"""Advice for the user: the overview, warnings about confounds, and the comparison of recipes."""
