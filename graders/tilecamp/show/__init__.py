"""Report to text, HTML and plots."""
