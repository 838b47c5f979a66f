"""Draws scenes as HTML. Lengths are in pixels, and a cell has at least one each way."""

from collections.abc import Sequence

from markupsafe import Markup

from tilecamp.show.pages import Languages, render
from tilecamp.show.tensors.layout import Layout, spelled
from tilecamp.show.tensors.legend import channels, in_order
from tilecamp.show.tensors.scene import MOST_BOXES, Box, Scene

ROOM, THINNEST, LARGEST_CELL = 256, 128, 14
PAST = 0.4
"""The opacity of earlier steps."""


class _Pixels:
    def __init__(self, layout: Layout) -> None:
        rows, columns = layout.size
        across, down = (min(max(ROOM // count, 1), LARGEST_CELL) for count in (columns, rows))
        if len(layout.axes) == 1:
            down = min(down, max(across, THINNEST // 2 // rows))
        else:
            # Cells are square, unless that would leave a thin tensor too thin to see.
            side = min(across, down)
            across, down = min(across, max(side, THINNEST // columns)), min(down, max(side, THINNEST // rows))
        self.across, self.down, self.width, self.height = across, down, across * columns, down * rows
        numbered = layout.ranges[layout.axes[0]]
        self.gutter = 7 * max(len(str(numbered.start)), len(str(numbered.stop))) + 8
        self.part = "" if layout.is_whole else spelled(layout.inside)
        self.plan = {
            "starts": [each.start for each in layout.ranges],
            "axes": layout.axes,
            "size": layout.size,
        }
        """What a script needs to find the element in a cell of a window."""

    def room_for(self, boxes: Sequence[Box], letters: int, height: int) -> Box | None:
        """The largest box that a label fits in."""
        high = (box for box in boxes if box.rows * self.down >= height)
        fitting = (box for box in high if box.columns * self.across >= 7 * letters + 8)
        return max(fitting, key=lambda box: box.rows * box.columns, default=None)


def scenes_html(
    scenes: Sequence[Scene], step: int, languages: Languages, most_boxes: int = MOST_BOXES
) -> Markup:
    """The scenes and their legend. `step` is lit, and earlier steps are pale. For 0, all are lit.

    Of each layer, `most_boxes` are drawn.
    """
    drawn = [layer.regions[box.region] for scene in scenes for layer in scene.layers for box in layer.boxes]
    return render(
        "tensors.html",
        scenes=[(scene, _Pixels(scene.layout)) for scene in scenes],
        legend=in_order({region.state for region in drawn}),
        names_blocks=any(region.block is not None for region in drawn),
        step=step,
        past=PAST,
        most_boxes=most_boxes,
        channels=channels,
        languages=languages,
    )
