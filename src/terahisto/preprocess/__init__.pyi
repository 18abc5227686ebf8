from .cohort import Cohort as Cohort
from .cohort import Profile as Profile
from .cohort import profile as profile
from .quality import Flag as Flag
from .quality import Survey as Survey
from .quality import survey as survey
from .quality import survey_pulses as survey_pulses
from .window import PulseWindow as PulseWindow
