"""Migrations, which let the files that earlier releases stored open as they were saved."""
