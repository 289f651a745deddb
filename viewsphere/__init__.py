"""Teach objects on a turntable, then recognise them and their pose from any camera."""

__version__ = "0.1.0"
