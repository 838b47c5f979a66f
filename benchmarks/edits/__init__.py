"""One-line edits of the reference answers, judged without a GPU and on one. See docs/corpus.md."""
