"""Program to outputs, on the simulator or a CUDA GPU."""
