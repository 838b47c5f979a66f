"""The determinism report: what repeatable bits cost, and whether they really repeat."""
