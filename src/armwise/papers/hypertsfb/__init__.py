"""The experiments of Tang, Jiang, Li and Li, Ensemble Contextual Bandits for Personalized Recommendation (2014)."""

from armwise.papers.hypertsfb.reproduction import Reproduction, reproduce

__all__ = ["Reproduction", "reproduce"]
