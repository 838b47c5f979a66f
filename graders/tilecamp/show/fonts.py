"""The font that lets a plot show Chinese."""

from functools import cache

from matplotlib import font_manager

CHINESE_FONTS = ("Noto Sans CJK", "Source Han Sans", "WenQuanYi", "Microsoft YaHei", "PingFang", "SimHei")


@cache
def chinese_font() -> tuple[str, ...]:
    """One family's name, or none if the machine has no such font."""
    names = {font.name for font in font_manager.fontManager.ttflist if font.name.startswith(CHINESE_FONTS)}
    return tuple(sorted(names, key=lambda name: (not name.endswith("SC"), name))[:1])
