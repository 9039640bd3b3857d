"""The steps that turn a data set's pixels into prepared images, and then into the features for a model."""
