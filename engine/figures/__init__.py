"""A plot as plain data, its colours, and the matplotlib renderer."""
