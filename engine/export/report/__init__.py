"""The export of report.html, a self-contained file for readers who do not have EigenLens."""
