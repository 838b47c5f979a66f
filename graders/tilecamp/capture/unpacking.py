"""Putting a student's Python files where a worker can import them."""

import re
import sys
from collections.abc import Mapping
from pathlib import Path


def write_sources(folder: Path, sources: Mapping[str, str]) -> None:
    for name, text in sources.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")
    # Without an __init__.py, a folder such as kernels/ loses to an installed package of its name.
    imports = "\n".join(line for text in sources.values() for line in text.split("\n") if "import" in line)
    for top, inner in {Path(name).with_suffix("").parts[:2] for name in sources if "/" in name}:
        used = rf"\b{re.escape(top)}(\.| import .*\b){re.escape(inner)}\b"
        if top not in sys.modules and f"{top}.py" not in sources and re.search(used, imports):
            (folder / top / "__init__.py").touch()
