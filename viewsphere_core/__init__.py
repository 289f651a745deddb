"""What every package shares: frames, the camera model, poses and the root error."""
