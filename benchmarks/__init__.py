"""Measuring scripts. docs/figures.md gives each one's command and results."""
