"""Which thread the compiler gives each iteration of a T.Parallel, and each element of a fragment."""

from collections.abc import Mapping
from typing import Any


class Layouts:
    def __init__(self, function: Any, arch: str, pass_configs: Mapping[str, object]) -> None:
        self._function = function
        self._arch = arch
        self._pass_configs = pass_configs
