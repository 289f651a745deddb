"""Recognition by keypoints, Hough clustering and RANSAC."""

from recognition.sparse.config import CONFIGS, SparseConfig
from recognition.sparse.learning import train_object
from recognition.sparse.recogniser import SparseRecogniser

__all__ = ["CONFIGS", "SparseConfig", "SparseRecogniser", "train_object"]
