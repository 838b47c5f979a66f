"""`tilecamp debug`: run one case, keep what it made, and check it."""
