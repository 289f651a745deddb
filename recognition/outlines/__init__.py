"""Where the object is in each of its views, before any backdrop."""

from recognition.outlines.finding import Prompt, find_outlines

__all__ = ["Prompt", "find_outlines"]
