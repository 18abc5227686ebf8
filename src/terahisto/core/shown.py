"""How results show themselves in a notebook."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Shown:
    """Adds `.plot()` and an HTML summary, both drawn by the report layer."""

    def plot(self, **options: Any) -> "Figure":
        """A Matplotlib figure of this object."""
        from ..report.notebook import plot

        return plot(self, **options)

    def _repr_html_(self) -> str:
        from ..report.notebook import summary_html

        return summary_html(self)
