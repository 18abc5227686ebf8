from .server import Viewer as Viewer
from .server import view as view
