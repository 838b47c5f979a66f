"""The peer of a copy."""

from typing import Any


def clone(source: Any, *others: Any) -> Any:
    """A plain copy of the largest argument, which any kernel can be timed beside."""
    return max((source, *others), key=lambda each: getattr(each, "nbytes", 0)).clone()
