from . import acts as acts
from . import detectors as detectors
from . import io as io
from . import pid as pid
from . import pixelfilter as pixelfilter
from . import seeding as seeding
from . import sensor as sensor
from . import validation as validation
from . import vertexing as vertexing
from .errors import InputError as InputError
from .io.stored_tracks import read_tracks as read_tracks
from .seeding.conditions import measure_conditions as measure_conditions
from .seeding.scan import scan as scan
from .seeding.seeder import Seeder as Seeder
from .seeding.transform import peaks as peaks
from .seeding.transform import unravel as unravel
from .studies.find import FindJob as FindJob
from .studies.run import RunJob as RunJob
from .vertexing.vertexer import Vertexer as Vertexer

__version__: str
