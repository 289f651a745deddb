"""The papers' dense and sparse methods."""
