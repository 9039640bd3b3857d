"""Parts of views that follow and change the one selection."""
