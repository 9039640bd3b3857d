"""The desktop application. It draws results and edits settings; the mathematics is in `engine`."""
