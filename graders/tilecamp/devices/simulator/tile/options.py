"""What the compiler's pass configs mean for a result."""

from collections.abc import Mapping
from dataclasses import dataclass

from tilecamp.clues import Site, Stop, clue

NO_GUARDS = "tl.disable_safe_memory_legalize"
NO_BARRIERS = "tl.disable_thread_storage_sync"

HARMLESS = frozenset(
    """
    tl.ast_print_enable tl.config_index_bitwidth tl.debug_merge_shared_memory_allocations
    tl.disable_buffer_init_check tl.disable_data_race_check tl.disable_fast_math tl.disable_loop_unswitching
    tl.disable_out_of_bound_warning tl.disable_prelower_semantic_check tl.disable_shared_memory_reuse
    tl.disable_shuffle_elect tl.disable_tma_lower tl.disable_vectorize_256 tl.disable_warp_specialized
    tl.disable_wgmma tl.emit_line_directives tl.enable_aggressive_shared_memory_merge tl.enable_async_copy
    tl.enable_fast_math tl.enable_fp32x2_reduction tl.enable_lower_ldgstg tl.enable_lower_ldgstg_predicated
    tl.enable_reducer_plan_verbose tl.enable_vectorize_planner_verbose tl.layout_cost_model
    tl.loop_unswitching_allow_non_trivial_else tl.ptxas_register_usage_level tl.reducer_force_baseline
    tl.storage_rewrite_detect_inplace tir.enable_equiv_terms_in_cse_tir tirx.disable_cse_tir
    tirx.disable_storage_rewrite tirx.disable_vectorize tirx.merge_static_smem tirx.use_async_copy
    """.split()  # noqa: SIM905
)
"""These change speed, diagnostics or the last bits of a result."""


@dataclass(frozen=True)
class Options:
    guards: bool = True
    """Whether the compiler guards accesses to global memory."""
    barriers: bool = True
    """Whether it puts barriers between accesses to shared memory."""


def read_options(pass_configs: Mapping[str, object], site: Site | None) -> Options:
    for name, value in pass_configs.items():
        if name not in HARMLESS and name not in (NO_GUARDS, NO_BARRIERS):
            raise Stop(clue("unsupported_construct", site, construct=f"pass_configs={{{name!r}: {value!r}}}"))
    return Options(guards=not pass_configs.get(NO_GUARDS), barriers=not pass_configs.get(NO_BARRIERS))
