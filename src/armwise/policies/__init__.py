"""Policy text and the named policies. Every module here is imported, which registers its policies."""

import importlib
import pkgutil

from armwise.policies.base import REGISTRY, Policy
from armwise.policies.custom import PolicyLike, PythonPolicy, as_policy

__all__ = ["REGISTRY", "Policy", "PolicyLike", "PythonPolicy", "as_policy"]

for _module in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_module.name}")
