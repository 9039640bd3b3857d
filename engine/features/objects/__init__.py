"""Finding the single object in each image, and posing it (centring, rotating and scaling it).

`segmentation` finds an object, `pose` measures its position and angle, and `specimens` handles a whole set.
"""
