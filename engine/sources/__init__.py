"""Read the source that the user names into a Dataset. Start with `reading`, which lists the readers."""
