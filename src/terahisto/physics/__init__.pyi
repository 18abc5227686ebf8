from .bandwidth import usable_band as usable_band
