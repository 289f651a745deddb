"""Poses from pictures alone."""

from recognition.reconstruction.axes import Marks, in_own_axes
from recognition.reconstruction.checking import FEWEST_VIEWS, Verdict
from recognition.reconstruction.finding import place_pictures
from recognition.reconstruction.turntable import Turning, measure_turning

__all__ = ["FEWEST_VIEWS", "Marks", "Turning", "Verdict", "in_own_axes", "measure_turning", "place_pictures"]
