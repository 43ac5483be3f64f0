"""What a bandit has learned, in words that its user gave it."""
