"""Turn texts and pictures into unit vectors with a pretrained model, and keep them in a cache.

The libraries of the extra `embed` are imported only for an item that the cache lacks.
"""
