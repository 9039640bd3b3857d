"""The renderer that draws a `Drawing` with matplotlib. No other package imports matplotlib.

Lengths are in points (1/72 inch) or in ems. One em is the size of the text, which is passed as `size`.
"""
