from tests.references.logistic import Sampling as Reference

__all__ = ["Reference"]
