"""When the echo that comes from the sample arrives, where a window's outer face answers first."""

import numpy as np

from ..core.arrays import FloatArray
from ..core.echoes import Echoes
from .quality import survey_pulses


def sample_arrivals(pulses: FloatArray, time_ps: FloatArray, echoes: Echoes | None) -> FloatArray:
    """The pulses' arrivals or, with two echoes, a fixed time after each pulse's outer one.

    The outer echo does not depend on the sample, so it is the better clock.
    """
    if echoes is not None:
        start_ps, stop_ps = echoes.outer_span
        outer = (time_ps >= start_ps) & (time_ps <= stop_ps)
        if np.count_nonzero(outer) > 1:
            first_ps = survey_pulses(pulses[:, outer], time_ps[outer]).arrival_ps
            return first_ps + (echoes.inner_ps - echoes.outer_ps)
    return survey_pulses(pulses, time_ps).arrival_ps
