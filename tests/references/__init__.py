"""Slow NumPy versions of the policies. A policy's reference is the `Reference` in the module of its name.

`Reference(policy, bandit)` has `learn(visit, action, reward)` and `forecast(visit)`, which gives the expected
rewards in the order of the visit's actions, and their probabilities (None where they depend on draws).
"""
