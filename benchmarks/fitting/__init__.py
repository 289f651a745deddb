"""Fits the dense recogniser's networks on the simulator's objects. No real picture and no test image takes part."""
