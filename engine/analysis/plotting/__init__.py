"""Parts that many figures share: the colours of samples, thumbnails and the recipe line."""
