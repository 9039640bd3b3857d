"""Tools that show the components: eigenimages, explained variance, the scatter and other score plots."""
