from .outcome import Outcome as Outcome
from .result import Evaluation as Evaluation
from .run import evaluate as evaluate
from .schedule import forget as forget
