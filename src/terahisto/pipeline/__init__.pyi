from .cache import FeatureCache as FeatureCache
from .inspection import describe as describe
from .model import Model as Model
from .sampling import training_samples as training_samples
from .storage import load_model as load_model
from .training import train as train
