"""Poses in millimetres: the last alignment, on the object's shape and through the true lens, and its bounds."""
