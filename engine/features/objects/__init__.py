"""Finding and posing the single object in each image.

`segmentation` finds an object, `pose` measures its position and angle, and `specimens` handles a whole set.
"""
