"""Dense and sparse evidence in one decision: keypoints propose poses, and the dense stages judge them with the rest."""

from recognition.dense import learning
from recognition.dense.recogniser import DenseRecogniser

FusedConfig = learning.DenseConfig
train_object = learning.train_object
FusedRecogniser = DenseRecogniser
