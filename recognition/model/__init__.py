"""A model: training it, its folder on disk, and opening it."""
