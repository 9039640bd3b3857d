"""The views, grouped by subject. Views communicate only through `gui.session.state`."""
