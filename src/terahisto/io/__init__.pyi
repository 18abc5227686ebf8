from .atomic import atomic_file as atomic_file
from .atomic import atomic_folder as atomic_folder
from .atomic import check_not_input as check_not_input
from .reader import FileCache as FileCache
from .reader import read as read
from .tables import read_table as read_table
from .tables import write_table as write_table
from .writer import write as write
