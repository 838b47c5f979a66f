"""The instructor's side: nbgrader, course folders and the demo."""
