"""The dense method as it was published: wavelet features, Gaussian densities and a constant background."""

from recognition.dense.published.config import CONFIGS, PublishedConfig
from recognition.dense.published.learning import train_object
from recognition.dense.published.recogniser import PublishedRecogniser

__all__ = ["CONFIGS", "PublishedConfig", "PublishedRecogniser", "train_object"]
