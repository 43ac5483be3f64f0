"""Policy text and the named policies. Importing a module here registers its policies."""

from armwise.policies import baselines, linear
from armwise.policies.base import REGISTRY, Policy
from armwise.policies.custom import PolicyLike, PythonPolicy, as_policy

__all__ = ["REGISTRY", "Policy", "PolicyLike", "PythonPolicy", "as_policy", "baselines", "linear"]
