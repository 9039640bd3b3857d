"""What the components show: eigenimages, explained variance, the scatter and other plots of scores."""
