"""Where each value of a simulated run came from."""
