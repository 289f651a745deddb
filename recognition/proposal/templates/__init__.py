"""Sliding windows, matched with view templates at every roll through circular harmonics."""
