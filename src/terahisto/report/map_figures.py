"""Layers of a scan, drawn on Matplotlib axes."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, to_rgb

from .colours import STATUS_COLOURS
from .figures import legend
from .layers import ClassLayer, Layer


def draw_layer(axes: Axes, layer: Layer, pixel_mm: tuple[float, float] | None = None) -> None:
    """The layer to scale, with its name and its key. The first pixel is at 0."""
    rows, columns = layer.shape
    down, across = pixel_mm or (1.0, 1.0)
    extent = (-across / 2, (columns - 0.5) * across, (rows - 0.5) * down, -down / 2)
    axes.set_title(layer.name)
    axes.set_xlabel("x (mm)" if pixel_mm else "column")
    axes.set_ylabel("y (mm)" if pixel_mm else "row")
    if isinstance(layer, ClassLayer):
        colours = np.array([to_rgb(colour) for _, colour in layer.key])
        axes.imshow(colours[layer.codes], extent=extent)
        legend(axes, dict(layer.present), loc="upper left", bbox_to_anchor=(1, 1), handlelength=1)
        return
    ramp = LinearSegmentedColormap.from_list(layer.name, list(layer.ramp))
    colour_map = ramp.with_extremes(bad=STATUS_COLOURS["invalid"])
    image = axes.imshow(layer.values, cmap=colour_map, clim=layer.span, extent=extent)
    axes.figure.colorbar(image, cax=axes.inset_axes((1.04, 0, 0.05, 1)))
