"""The screen renderer for a Drawing. It knows nothing about the analysis. Start with `chart.Chart`."""
