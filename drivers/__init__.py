"""Turntables, camera arms, lamps and cameras, behind small protocols."""
