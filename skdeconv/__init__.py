"""Which cells are in each bulk sample, and in which cells a gene changed."""

from importlib.metadata import version

import lazy_loader

# __init__.pyi lists the names. Each is imported when first used, so that --help does not wait for any.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

__version__ = version("skdeconv")
