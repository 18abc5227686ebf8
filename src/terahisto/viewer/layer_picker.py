"""A canvas with a choice of pictures to lay on it."""

from collections.abc import Mapping

from bokeh.models import Select, Slider

from ..report.layers import Layer
from .canvas import Canvas
from .markup import Text, growing, layer_key, line, paragraph, stack
from .pictures import Picture


class LayerPicker:
    """The menu and the opacity above the canvas, and the key below it."""

    def __init__(self, canvas: Canvas) -> None:
        self._canvas = canvas
        self._layers: Mapping[str, Picture] = {}
        self._choice = Select(css_classes=[f"{canvas.plot.name}-layer"], **growing(150))
        opacity = Slider(start=0, end=1, value=0.85, step=0.05, show_value=False, **growing(70))
        opacity.js_link("value", canvas.over, "global_alpha")
        canvas.over.global_alpha = opacity.value
        label = Text(paragraph("Opacity"), sizing_mode=None)
        self._key = Text(css_classes=[f"{canvas.plot.name}-key"])
        self.element = stack(
            line(self._choice, label.element, opacity), canvas.plot, self._key.element
        )
        self._choice.on_change("value", lambda attr, old, new: self._show())

    def offer(self, layers: Mapping[str, Picture], first: str | None = None) -> None:
        """Offer pictures by name, and show `first`, or else the one that was on show."""
        self._layers = layers
        shown = next((name for name in (first, self._choice.value, *layers) if name in layers), "")
        unchanged = shown == self._choice.value
        options = [(name, name) for name in layers] or [("", "No map yet")]
        self._choice.update(options=options, value=shown, disabled=not layers)
        if unchanged:
            self._show()

    def _show(self) -> None:
        picture = self._layers.get(self._choice.value)
        self._canvas.show_over(picture)
        self._key.show(*([layer_key(picture)] if isinstance(picture, Layer) else []))
