"""What a student's scripts and notebooks call."""
