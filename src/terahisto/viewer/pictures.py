"""Layers and photographs in the form that Bokeh draws."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..report.colours import STATUS_COLOURS
from ..report.layers import ClassLayer, Layer, ValueLayer

#: A layer, or a photograph as (rows, columns, 3).
Picture = Layer | NDArray[np.uint8]
IMAGE_COLUMNS = ("image", "x", "y", "dw", "dh")

_MISSING = 255


def image_data(picture: Picture | None, box: Sequence[float] = ()) -> dict[str, list[Any]]:
    """The columns that put a picture at (x, y, width, height). Unlabelled pixels are clear."""
    if picture is None:
        return {name: [] for name in IMAGE_COLUMNS}
    if isinstance(picture, ClassLayer):
        channels = _class_channels(picture)
    elif isinstance(picture, ValueLayer):
        channels = _value_channels(picture)
    else:
        channels = np.dstack([picture, np.full(picture.shape[:2], 255, np.uint8)])
    image = np.ascontiguousarray(channels).view(np.uint32)[..., 0]
    return {name: [value] for name, value in zip(IMAGE_COLUMNS, (image, *box), strict=True)}


def _class_channels(layer: ClassLayer) -> NDArray[np.uint8]:
    palette = _channels([colour for _, colour in layer.key])
    palette[[name == "unlabelled" for name, _ in layer.key], 3] = 0
    return palette[layer.codes]


def _value_channels(layer: ValueLayer) -> NDArray[np.uint8]:
    stops = _channels(layer.ramp)
    places = np.linspace(0, len(stops) - 1, _MISSING)
    ramp = np.array([np.interp(places, np.arange(len(stops)), part) for part in stops.T]).T
    palette = np.vstack([ramp.round().astype(np.uint8), _channels([STATUS_COLOURS["invalid"]])])
    finite = np.isfinite(layer.values)
    steps = np.interp(np.where(finite, layer.values, 0), layer.span, (0, _MISSING - 1))
    return palette[np.where(finite, steps.round().astype(int), _MISSING)]


def _channels(colours: Sequence[str]) -> NDArray[np.uint8]:
    return np.array([[*bytes.fromhex(colour[1:]), 255] for colour in colours], np.uint8)
