"""The experiments of "Adaptive Linear Contextual Bandits for Online Recommendations"."""

from armwise.papers.adalinucb.reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
