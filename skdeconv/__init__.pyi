from . import basis as basis
from . import datasets as datasets
from . import deconvolution as deconvolution
from . import differential as differential
from . import enrichment as enrichment
from . import exceptions as exceptions
from . import io as io
from . import metrics as metrics
from . import modules as modules
from . import plotting as plotting
from . import preprocessing as preprocessing
from .deconvolution import BasisMatrixSelector as BasisMatrixSelector
from .deconvolution import QPDeconvolver as QPDeconvolver
from .deconvolution import WithReference as WithReference
from .differential import CellTypeExpression as CellTypeExpression
from .differential import CellTypeSpecificDE as CellTypeSpecificDE
from .differential import RatioScorer as RatioScorer
from .modules import MDIRanker as MDIRanker
from .modules import ModuleScorer as ModuleScorer

__version__: str
