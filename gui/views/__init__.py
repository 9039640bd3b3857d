"""One file a view. No view knows another: they meet in `gui.session.state`."""
