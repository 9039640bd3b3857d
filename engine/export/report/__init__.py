"""report.html: one file that needs nothing else, for someone who has no EigenLens."""
