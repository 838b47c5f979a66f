"""The font that lets a picture show Chinese, and the language of a picture on a machine without one."""

import sys
import warnings
from contextlib import suppress
from functools import cache
from pathlib import Path

import matplotlib
from matplotlib import font_manager
from matplotlib.text import Text

from tilecamp.messages import Language, preferred_language, say
from tilecamp.messages.advice import in_notebook

CHINESE_FONTS = (
    "Noto Sans CJK",
    "Noto Sans SC",
    "Source Han Sans",
    "WenQuanYi",
    "Microsoft YaHei",
    "PingFang",
    "Hiragino Sans GB",
    "Heiti",
    "SimHei",
    "SimSun",
)
WINDOWS_FONTS = Path("/mnt/c/Windows/Fonts")
"""As WSL sees them. Its own Linux comes with no Chinese font."""


def _known_font() -> tuple[str, ...]:
    names = {font.name for font in font_manager.fontManager.ttflist if font.name.startswith(CHINESE_FONTS)}
    return tuple(sorted(names, key=lambda name: (not name.endswith("SC"), name))[:1])


@cache
def chinese_font() -> tuple[str, ...]:
    """One family's name, or none if the machine has no such font."""
    if not _known_font():
        # matplotlib lists the fonts once and for all, so it misses one that was installed later.
        listed = {font.fname for font in font_manager.fontManager.ttflist}
        of_windows = [str(WINDOWS_FONTS / name) for name in ("msyh.ttc", "simhei.ttf", "simsun.ttc")]
        for path in {*font_manager.findSystemFonts(), *of_windows} - listed:
            with suppress(OSError, RuntimeError, ValueError):
                font_manager.fontManager.addfont(path)
    return _known_font()


@cache
def _say_why_in_english() -> None:
    print(say("plot_no_chinese_font", "zh"), file=sys.stderr)


def picture_language() -> Language:
    """The chosen language if a font can draw it. If not it is English, and the reader is told why, once."""
    if preferred_language() == "en" or chinese_font():
        return preferred_language()
    _say_why_in_english()
    return "en"


def _add_to_charts(font: str) -> None:
    if font not in (families := matplotlib.rcParams["font.family"]):
        matplotlib.rcParams["font.family"] = [*families, font]
    # An open figure's empty labels took their fonts when it was made.
    if (pyplot := sys.modules.get("matplotlib.pyplot")) and pyplot.get_fignums():
        for text in pyplot.gcf().findobj(Text):
            if font not in text.get_fontfamily():
                text.set_fontfamily([*text.get_fontfamily(), font])


def _leave_text_to_the_browser() -> None:
    """A notebook's charts become SVG, whose text is drawn with the fonts of the reader's computer."""
    from matplotlib_inline.backend_inline import InlineBackend, set_matplotlib_formats

    matplotlib.rcParams["svg.fonttype"] = "none"
    warnings.filterwarnings("ignore", "Glyph .* missing")
    # The first holds once the notebook has drawn a chart, and the second until then.
    set_matplotlib_formats("svg")
    InlineBackend.instance().figure_formats = {"svg"}


def words(english: str, chinese: str) -> str:
    """Your own text in the chosen language. From then on, matplotlib's charts can show Chinese."""
    if preferred_language() == "zh" and in_notebook() and not chinese_font():
        _leave_text_to_the_browser()
    elif picture_language() == "en":
        return english
    else:
        _add_to_charts(*chinese_font())
    return chinese
