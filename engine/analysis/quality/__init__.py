"""Problems in a data set: outliers, duplicates and label errors."""
