"""Which cells are in each bulk sample: the estimators that choose a basis and fit samples to it."""

import lazy_loader

# __init__.pyi lists the names. The selector's libraries are slow to import, and most analyses do without it.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
