"""The steps from a data set's pixels to the prepared images, and to the features that a model is given."""
