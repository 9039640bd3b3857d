"""What the window is working on, and the jobs that bring it about. Nothing here draws."""
