"""Poses from pictures alone."""

from recognition.reconstruction.axes import Marks, in_own_axes
from recognition.reconstruction.checking import FEWEST_VIEWS, Verdict
from recognition.reconstruction.finding import place_pictures

__all__ = ["FEWEST_VIEWS", "Marks", "Verdict", "in_own_axes", "place_pictures"]
