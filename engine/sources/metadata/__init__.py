"""Find the classes and the other columns that describe the samples."""
