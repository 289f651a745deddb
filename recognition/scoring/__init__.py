"""The third stage: the log odds of a pose, scene priors and non-maximum suppression."""
