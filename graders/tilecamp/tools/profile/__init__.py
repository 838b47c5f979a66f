"""The profiler: exact counts from the simulator, and cycles estimated from them."""
