"""Read image files, and folders or ZIP files of them, into a data set."""
