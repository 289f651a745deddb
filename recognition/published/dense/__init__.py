"""The dense method as it was published: wavelet features, Gaussian densities and a constant background."""

from recognition.published.dense.config import CONFIGS, PublishedConfig
from recognition.published.dense.learning import train_object
from recognition.published.dense.recogniser import PublishedRecogniser

__all__ = ["CONFIGS", "PublishedConfig", "PublishedRecogniser", "train_object"]
