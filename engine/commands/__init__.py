"""The commands that need no window. Each module is imported only when its command runs."""
