"""Figures that a page shows and that are also kept as files for a paper."""

from base64 import b64encode
from dataclasses import dataclass, field
from pathlib import Path

from matplotlib.figure import Figure

from .blocks import Plot
from .figures import figure_bytes
from .output_names import OutputNames


@dataclass(frozen=True)
class _DrawnPlot(Plot):
    """A plot whose SVG is at hand, so that the page need not draw it again."""

    svg: bytes = field(repr=False)

    @property
    def source(self) -> str:
        return "data:image/svg+xml;base64," + b64encode(self.svg).decode()


class FigureFolder:
    """A new folder, inside an `atomic_folder`, that gets each figure as SVG and PDF."""

    def __init__(self, path: Path) -> None:
        path.mkdir()
        self._path, self._names = path, OutputNames(())

    def show(self, name: str, figure: Figure, caption: str) -> Plot:
        """Write the figure's files, and give the block that shows it."""
        stem, svg = self._names.stem(name.lower()), figure_bytes(figure)
        figure.set_layout_engine(None)  # laying it out again would take longer than drawing
        (self._path / f"{stem}.svg").write_bytes(svg)
        (self._path / f"{stem}.pdf").write_bytes(figure_bytes(figure, "pdf"))
        return _DrawnPlot(figure, caption, svg)
