"""The rig protocol, capture, and the dataset store."""
