"""What a view or figure shows, computed once for both the window and the exports."""
