from .cohort import Study as Study
from .legend import read_legend as read_legend
from .row import Row as Row
from .table import read_study as read_study
