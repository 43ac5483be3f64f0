"""Ensembles are policies over policies."""
