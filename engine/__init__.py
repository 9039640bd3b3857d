"""Reading, fitting, analysis and export. Never imports Qt."""
