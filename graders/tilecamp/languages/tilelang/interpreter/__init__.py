"""An interpreter of TileLang's front-end IR, in NumPy. `launch.run` is the way in.

Its rules come from the source of TileLang 0.1.16 and from the CUDA that it generates. Each module states
those that it follows.
"""
