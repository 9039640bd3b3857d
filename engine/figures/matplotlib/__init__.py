"""Draws a `Drawing` with matplotlib, which nothing else imports."""
