"""Explorers turn a model's centres and spreads into probabilities."""
