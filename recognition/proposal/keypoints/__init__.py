"""Keypoint matches, Hough clustering, RANSAC and guided matching."""
