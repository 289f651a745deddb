"""Calibrating a robot cell from pictures of the printed board: the lens, where the camera stands, and the table."""
