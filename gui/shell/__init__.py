"""The frame around the views: the main window, its menus and pages, and opening, saving and exporting."""
