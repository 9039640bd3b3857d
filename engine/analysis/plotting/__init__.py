"""Parts that many figures share: the samples' colours, thumbnails and the recipe line."""
