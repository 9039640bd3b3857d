"""Views of the samples themselves: the image grid, the source, the columns and the preparation."""
