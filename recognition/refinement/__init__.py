"""The second stage: moving a pose onto the picture."""
