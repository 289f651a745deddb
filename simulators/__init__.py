"""One simulated world, and the devices and firmware that move and picture it."""
