"""Outputs to Report."""
