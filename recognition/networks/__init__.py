"""The networks that ship with the recogniser, and their weights. `viewsphere fit` remakes them."""
