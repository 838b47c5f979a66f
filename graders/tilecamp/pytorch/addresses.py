"""The tensors whose address a script has asked for, so that a kernel can follow a table of addresses."""

import weakref
from typing import Any

import torch

from tilecamp.pytorch.tensors import storage_of

_asked: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
"""Storages. An address does not keep its tensor alive, here or on a GPU."""


def note_address(tensor: Any) -> None:
    key, storage = storage_of(tensor)
    _asked[key] = storage
    storage.asked_as = tensor.dtype


def tensor_at(address: int) -> Any:
    """The whole storage that an address lies in, or else at the end of. None if there is none."""
    around = [each for each in _asked.values() if 0 <= address - each.data_ptr() <= each.nbytes()]
    if not around:
        return None
    storage = max(around, key=lambda each: each.data_ptr())
    with torch._C.DisableTorchFunction():
        return torch.empty(0, dtype=storage.asked_as, device="cpu").set_(storage)
