"""What is learnt from a fitted model: clusters, findings, recognition."""
