"""Poses from pictures alone."""
