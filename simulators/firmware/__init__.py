"""Emulators of controller firmware, which answer on the wire as the real ones do."""
