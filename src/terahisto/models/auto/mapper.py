"""The classifier of reflection scans."""

from dataclasses import asdict, dataclass

import numpy as np

from ...core.arrays import FloatArray
from ...features.context import Context
from ..base import Samples, State
from .network import Network


@dataclass(frozen=True)
class Mapper:
    centre: FloatArray
    whitener: FloatArray
    network: Network

    @classmethod
    def of(cls, samples: Samples, frequency_thz: FloatArray, seed: int) -> "Mapper":
        rows = Context.of(samples.rows).spectra.reshape(len(samples.rows), -1)
        centre = rows.mean(axis=0)
        variances, axes = np.linalg.eigh(np.cov(rows.T))
        whitener = (axes / np.sqrt(variances + 1e-5 * variances.mean() + 1e-12)).astype(np.float32)
        return cls(
            centre, whitener, Network.of((rows - centre) @ whitener, samples.codes, 800, seed)
        )

    def predict_proba(self, rows: FloatArray) -> FloatArray:
        rows = Context.of(rows).spectra.reshape(len(rows), -1)
        return self.network.predict_proba((rows - self.centre) @ self.whitener)

    def to_state(self) -> State:
        return asdict(self)

    @classmethod
    def from_state(cls, state: State) -> "Mapper":
        return cls(**state | {"network": Network(**state["network"])})
