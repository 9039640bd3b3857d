"""The main window with its menus and pages, and the commands that open, save and export."""
