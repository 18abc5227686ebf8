from .power import band_power as band_power
