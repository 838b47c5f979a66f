"""What tilecamp needs from inside Triton."""
