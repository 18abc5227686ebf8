"""Matplotlib figures in one style, without pyplot, in which users' text stays text."""

import os
import re
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from io import BytesIO
from pathlib import Path
from threading import RLock
from typing import Any

import matplotlib.style
from cycler import cycler
from matplotlib import font_manager, ticker
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backend_bases import RendererBase
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.patches import Patch

from ..io.atomic import atomic_file
from .colours import INK, MUTED, RULE, SERIES, SIMULATED

#: Widths in inches at which a figure's text matches the page's: the whole page, or half of it.
FULL_WIDTH, HALF_WIDTH = 9.6, 4.7

# DejaVu Sans comes with Matplotlib. These add the scripts that it lacks, where installed.
_FURTHER_FONTS = (
    *("Microsoft YaHei", "Yu Gothic", "Malgun Gothic", "Nirmala UI", "Leelawadee UI"),
    *("PingFang SC", "Hiragino Sans", "Arial Unicode MS"),
    *("Noto Sans CJK SC", "Noto Sans CJK JP", "WenQuanYi Zen Hei"),
)
_STYLE: dict[str, Any] = {
    "text.parse_math": False,
    "svg.fonttype": "none",
    "pdf.fonttype": 42,  # TrueType; journals refuse the default, Type 3
    "svg.hashsalt": "terahisto",
    "font.size": 9,
    "text.color": INK,
    "axes.titlesize": 10,
    "axes.titlelocation": "left",
    "axes.labelcolor": INK,
    "axes.edgecolor": MUTED,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "axes.prop_cycle": cycler(color=SERIES),
    "xtick.color": MUTED,
    "ytick.color": MUTED,
    "grid.color": RULE,
    "legend.frameon": False,
    "image.interpolation": "none",
    "savefig.dpi": 200,
}
_AUTOMATIC_LABEL = re.compile(r"|_nolegend_|_(child|container)\d+")
_NOT_XML = re.compile(rb"[\x00-\x08\x0b\x0c\x0e-\x1f]")
SUPERSCRIPTS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")
# Matplotlib's settings are global, so threads take turns.
_TURN = RLock()


class StyledFigure(Figure):
    """A figure that keeps its style when it is drawn later, as in a notebook."""

    def draw(self, renderer: RendererBase) -> None:
        with _style():
            super().draw(renderer)

    def savefig(self, *args: Any, **options: Any) -> None:
        with _style():
            super().savefig(*args, **options)

    def _repr_png_(self) -> bytes:
        return figure_bytes(self, "png", dpi=110)


@contextmanager
def drawing(
    rows: int = 1,
    columns: int = 1,
    *,
    simulated: bool,
    size: tuple[float, float] = (HALF_WIDTH, 3.4),
    **options: Any,
) -> Iterator[tuple[Figure, Any]]:
    """A figure of `size` inches and its axes, as from `subplots`. Draw inside the block.

    Text is never read as mathematics: write units in Unicode, such as cm⁻¹.
    """
    with _style():
        figure = StyledFigure(figsize=size, layout="constrained")
        yield figure, figure.subplots(rows, columns, **options)
        for axes in figure.findobj(Axes):
            _plain_log_ticks(axes)
        if simulated:
            _mark_simulated(figure)


def legend(
    owner: Axes | Figure, entries: Mapping[str, Artist | str] | None = None, **options: Any
) -> Legend:
    """A legend that keeps names such as `_x`, which Matplotlib's own drops.

    `entries` maps names to artists or colours. By default, it is all that was given a `label`.
    """
    if entries is None:
        drawn: list[Any] = [
            artist
            for axes in (owner.axes if isinstance(owner, Figure) else [owner])
            for artist in (*axes.lines, *axes.collections, *axes.patches, *axes.containers)
        ]
        entries = {
            artist.get_label(): artist
            for artist in drawn
            if not _AUTOMATIC_LABEL.fullmatch(artist.get_label() or "")
        }
    handles = [Patch(facecolor=v) if isinstance(v, str) else v for v in entries.values()]
    box = owner.legend(handles, ["name"] * len(handles), **options)
    for text, name in zip(box.get_texts(), entries, strict=True):
        text.set_text(name)
    return box


def figure_bytes(figure: Figure, kind: str = "svg", **options: Any) -> bytes:
    """The figure as the contents of an SVG, PDF or PNG file, the same on every run."""
    undated = {"svg": {"Date": None}, "pdf": {"CreationDate": None}}.get(kind)
    buffer = BytesIO()
    figure.savefig(buffer, format=kind, metadata=undated, **options)
    content = buffer.getvalue()
    return _NOT_XML.sub("\ufffd".encode(), content) if kind == "svg" else content


def save_figure(
    figure: Figure, stem: str | os.PathLike[str], kinds: tuple[str, ...] = ("svg", "pdf")
) -> list[Path]:
    """Write `stem`.svg and `stem`.pdf, and return their paths."""
    paths = [Path(f"{os.fspath(stem)}.{kind}") for kind in kinds]
    for path, kind in zip(paths, kinds, strict=True):
        with atomic_file(path) as scratch:
            scratch.write_bytes(figure_bytes(figure, kind))
    return paths


@contextmanager
def _style() -> Iterator[None]:
    settings = _STYLE | {"font.family": _fonts()}
    with _TURN, matplotlib.style.context(settings, after_reset=True), warnings.catch_warnings():
        # SVG keeps text as text, so the reader's fonts show what this machine's cannot.
        warnings.filterwarnings("ignore", "Glyph .* missing from|Matplotlib currently does not")
        yield


@cache
def _fonts() -> list[str]:
    installed = set(font_manager.get_font_names())
    return ["DejaVu Sans", *(name for name in _FURTHER_FONTS if name in installed), "sans-serif"]


class _PlainLogFormatter(ticker.LogFormatter):
    """Labels the same ticks as Matplotlib's formatter, without its mathematical markup."""

    def __call__(self, x: float, pos: int | None = None) -> str:
        if not super().__call__(x, pos):
            return ""
        low, high = sorted(self.axis.get_view_interval())  # type: ignore[union-attr]
        if low > 1e-4 and high < 1e5:
            return f"{x:g}"
        factor, exponent = f"{x:.0e}".split("e")
        power = "10" + str(int(exponent)).translate(SUPERSCRIPTS)
        return power if factor == "1" else f"{factor}×{power}"


def _plain_log_ticks(axes: Axes) -> None:
    for axis in (axes.xaxis, axes.yaxis):
        if isinstance(axis.get_major_formatter(), ticker.LogFormatterMathtext):
            axis.set_major_formatter(_PlainLogFormatter())
        if isinstance(axis.get_minor_formatter(), ticker.LogFormatterMathtext):
            axis.set_minor_formatter(_PlainLogFormatter())


def _mark_simulated(figure: Figure) -> None:
    strip = 0.17 / figure.get_figheight()
    figure.set_layout_engine("constrained", rect=(0, strip, 1, 1 - strip))
    figure.text(0.995, strip / 2, "Simulated data", ha="right", va="center", color=SIMULATED)
