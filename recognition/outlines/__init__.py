"""Where the object is in each of its views, before any backdrop."""

from recognition.outlines.finding import Prompt, find_outlines
from recognition.outlines.outlining import OutlineReport, outline

__all__ = ["OutlineReport", "Prompt", "find_outlines", "outline"]
