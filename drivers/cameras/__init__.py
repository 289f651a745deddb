"""Drivers for cameras."""
