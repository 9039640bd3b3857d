"""Views of the components: eigenimages, explained variance, the scatter, the build-up and the morph."""
