"""Charts and self-contained HTML pages. It knows nothing of bandits."""
