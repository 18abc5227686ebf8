"""How the beam meets the sample."""

from dataclasses import dataclass, field
from typing import Any

from .errors import InputError, check_option

_DEFAULTS: dict[str, dict[str, Any]] = {
    "transmission": {
        "mode": "transmission",
        "reference_kind": "air",
        "angle_deg": 0.0,
        "polarisation": "s",
        "window_index": 1.0,
    },
    "reflection": {
        "mode": "reflection",
        "reference_kind": "empty window",
        "angle_deg": 30.0,
        "polarisation": "s",
        "window_index": 1.59,  # polystyrene
    },
}
GEOMETRY_FIELDS = tuple(_DEFAULTS["transmission"])


@dataclass(frozen=True, init=False)
class Geometry:
    """The optical set-up. What is left out is assumed, and listed in `assumed`.

    Points are assumed to be in transmission against air; scans in reflection at 30 degrees,
    s-polarised, through polystyrene, against the empty window.

    Parameters
    ----------
    mode : "transmission" or "reflection"
    reference_kind : "air", "empty window" or "mirror"
    angle_deg : angle of incidence, in air
    polarisation : "s" or "p"
    window_index : refractive index of the window; 1 where there is none
    """

    mode: str
    reference_kind: str
    angle_deg: float
    polarisation: str
    window_index: float
    assumed: tuple[str, ...] = field(compare=False)

    def __init__(
        self,
        mode: str | None = None,
        reference_kind: str | None = None,
        angle_deg: float | None = None,
        polarisation: str | None = None,
        window_index: float | None = None,
    ) -> None:
        given = (mode, reference_kind, angle_deg, polarisation, window_index)
        stated = {k: v for k, v in zip(GEOMETRY_FIELDS, given, strict=True) if v is not None}
        mode = mode or ("reflection" if reference_kind == "mirror" else "transmission")
        check_option("mode", mode, _DEFAULTS)
        for name, value in (_DEFAULTS[mode] | stated).items():
            object.__setattr__(self, name, value)
        object.__setattr__(self, "assumed", tuple(k for k in GEOMETRY_FIELDS if k not in stated))
        check_option("reference_kind", self.reference_kind, ("air", "empty window", "mirror"))
        check_option("polarisation", self.polarisation, ("s", "p"))
        if not 0 <= self.angle_deg < 90:
            raise InputError(f"angle_deg is {self.angle_deg}. Give degrees from 0 to below 90.")
        if not 1 <= self.window_index < 10:
            raise InputError(f"window_index is {self.window_index}. Give an index from 1 to 10.")

    @property
    def stated(self) -> dict[str, Any]:
        """The fields that a file or the user gave."""
        return {k: getattr(self, k) for k in GEOMETRY_FIELDS if k not in self.assumed}

    def updated(self, other: "Geometry | None") -> "Geometry":
        """This geometry, with whatever `other` states on top."""
        return Geometry(**(self.stated | (other.stated if other else {})))

    def for_scan(self) -> "Geometry":
        """This geometry as it applies to a scan, whose assumed mode is reflection."""
        if "mode" not in self.assumed or self.stated.get("reference_kind") == "air":
            return self
        geometry = Geometry(**self.stated, mode="reflection")
        object.__setattr__(geometry, "assumed", self.assumed)
        return geometry

    def __str__(self) -> str:
        text = f"{self.mode} against {self.reference_kind}"
        if self.mode == "reflection":
            text += (
                f", {self.angle_deg:g}°, {self.polarisation}-polarised,"
                f" window index {self.window_index:g}"
            )
        return text
