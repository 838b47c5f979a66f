"""What the step view's script is told, whatever the run: its words, its colours and the bits of marks."""

from tilecamp.messages import Language, catalogue
from tilecamp.records import chain
from tilecamp.show.tensors import legend
from tilecamp.show.tensors.web import PAST
from tilecamp.simulator.provenance.flow import UNFOLLOWED

LIT_LINE = "rgba(47,140,235,0.22)"
SCOPES: dict[chain.PlaceScope, str] = {
    "global": "viewer_scope_global",
    "shared": "viewer_scope_shared",
    "fragment": "viewer_scope_fragment",
    "local": "viewer_scope_local",
    "var": "viewer_scope_var",
    "reducer": "viewer_scope_reducer",
    "value": "viewer_scope_value",
}
WORDS = (
    *SCOPES.values(),
    *("viewer_block", "viewer_step", "viewer_previous", "viewer_next", "viewer_keys", "viewer_title"),
    *("viewer_on_chip", "viewer_tensor", "viewer_is_read", "viewer_is_set", "viewer_no_values"),
    *("viewer_positive", "viewer_negative", "viewer_not_finite", "viewer_same_thread", "viewer_in_chain"),
    *("viewer_mark_padding", "viewer_mark_overflow", "viewer_mark_unwritten", "viewer_mark_unfollowed"),
    *("viewer_should_be", "viewer_unset", "viewer_untouched", "viewer_no_room"),
    *("viewer_held_by", "viewer_held_by_several", "viewer_held_by_all", "viewer_holder_unknown"),
    *("viewer_written_by", "viewer_read_by", "viewer_mover_unknown", "viewer_row_is_thread"),
    *("viewer_chain", "viewer_chain_how", "viewer_chain_inputs", "viewer_chain_constants"),
    *("viewer_chain_input", "viewer_chain_none", "viewer_chain_partial", "viewer_chain_more"),
    *("viewer_chain_step", "viewer_chain_line", "viewer_chain_block", "viewer_chain_launch"),
    *("viewer_chain_within", "viewer_close", "viewer_in_global"),
)


def player_settings(language: Language) -> dict[str, object]:
    """The script fills the blanks of the words."""
    marked = {"padding": legend.PADDING, "overflow": legend.OVERFLOW, "unwritten": legend.UNWRITTEN}
    return {
        "words": {key.removeprefix("viewer_"): getattr(catalogue()[key], language) for key in WORDS},
        "bits": {
            "unwritten": chain.UNWRITTEN,
            "overflow": chain.OVERFLOW,
            "padding": chain.PADDING,
            "unfollowed": UNFOLLOWED,
        },
        "looks": {name: vars(state) for name, state in marked.items()},
        "colours": {
            "positive": legend.POSITIVE,
            "negative": legend.NEGATIVE,
            "not_finite": legend.NOT_FINITE,
            "chain": legend.IN_CHAIN,
            "read": legend.BLUE,
            "set": legend.ORANGE,
            "line": LIT_LINE,
        },
        "past": PAST,
    }
