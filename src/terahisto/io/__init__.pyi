from .atomic import atomic_file as atomic_file
from .atomic import atomic_folder as atomic_folder
from .atomic import check_not_input as check_not_input
