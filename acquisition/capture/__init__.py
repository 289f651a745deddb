"""Taking a plan's views through a served rig, and keeping only those whose labels can be vouched for."""
