"""What a kernel asks for by name, and only some architectures have.

The compiler's own complaint names a template or an instruction, which the student never wrote.
"""

import re
from collections.abc import Iterator
from typing import Any

from tilecamp.hardware.features import FEATURES, lacked_by
from tilecamp.languages.tilelang.ir import nodes_in, site_of_statement, statements, tirx
from tilecamp.records.clues import Clue, Site, clue

OPERATIONS = {
    "wgmma": r"wgmma|warpgroup_(arrive|commit|wait)",
    "TMA": r"\.(create_|prefetch_)?tma_",
    "setmaxnreg": r"\.set_max_nreg",
    "cluster": r"\.cluster_|_in_cluster",
    "tcgen05": r"tcgen05",
    "cp.async": r"\.async_copy|ptx_cp_async",
}
"""For each feature, a pattern for the names of its operations in the IR."""


def missing_features(function: Any, arch: str, site: Site | None) -> Iterator[Clue]:
    missing = lacked_by(arch, OPERATIONS)
    for node in (each for each in statements(function) if isinstance(each, tirx.Evaluate)):
        for call in nodes_in(node.value, tirx.Call):
            for name in (each for each in missing if re.search(OPERATIONS[each], call.op.name)):
                where = site_of_statement(node) or site
                yield clue("needs_other_arch", where, feature=name, needed=FEATURES[name].first, arch=arch)
