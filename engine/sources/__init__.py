"""From whatever the user names to a Dataset: `reading` has the table of readers."""
