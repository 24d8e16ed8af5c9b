from skdeconv._expression._ids import ALIAS, identify

__all__ = ["ALIAS", "identify"]
