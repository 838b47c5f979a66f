"""A kernel engineer's tools: compare, debug, profile and determinism. All consume the same Program."""
