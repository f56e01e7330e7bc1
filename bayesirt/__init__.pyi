from .data import datasets as datasets
from .data.reading import read as read
from .data.reading import read_long as read_long
from .data.responses import Responses as Responses
from .errors import ConvergenceWarning as ConvergenceWarning
from .errors import DataError as DataError
from .errors import DataWarning as DataWarning
from .errors import ModelError as ModelError
