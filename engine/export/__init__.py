"""Export of figures, tables, images and reports."""
