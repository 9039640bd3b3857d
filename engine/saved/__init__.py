"""Saved analyses: `writing.save` writes one, and `opening.open_source` opens it or any other source."""
