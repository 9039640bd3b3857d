"""Renders a Drawing on screen. It knows nothing of the analysis; `chart.Chart` is the way in."""
