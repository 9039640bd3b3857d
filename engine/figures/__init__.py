"""The description of a figure as plain data, the colours of figures, and the matplotlib renderer."""
