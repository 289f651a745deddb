"""A rig behind ZeroMQ: the messages, the server that guards the devices, and the client."""
