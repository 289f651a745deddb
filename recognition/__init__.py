"""Training, models, and the dense, sparse and fused recognisers."""
