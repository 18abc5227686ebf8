from .packets import eser as eser
from .power import band_power as band_power
from .scalograms import wsst_images as wsst_images
from .synchrosqueezing import wsst as wsst
from .transformers import Eser as Eser
