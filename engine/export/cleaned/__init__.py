"""The cleaned copy of a folder: its images, their sidecar files and its metadata table."""
