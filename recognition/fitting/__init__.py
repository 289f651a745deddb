"""Fitting the shipped networks on simulated objects. It needs PyTorch, which nothing else does."""
