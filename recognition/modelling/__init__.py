"""From an object's posed views to its masks, visual hull, key views and points."""
