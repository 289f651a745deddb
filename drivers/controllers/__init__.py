"""Drivers for motion controllers."""
