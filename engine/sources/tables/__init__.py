"""Read tables from CSV, TSV and xlsx files. Start with `text_table`."""
