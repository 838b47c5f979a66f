"""Answer file to Program: the only place that imports student code."""
