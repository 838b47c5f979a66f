"""What tilecamp needs from inside TileLang."""
