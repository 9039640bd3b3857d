"""The samples themselves: the image grid, the sample table, column roles, preparation and outlines."""
