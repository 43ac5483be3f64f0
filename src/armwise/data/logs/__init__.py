"""Logs of what was shown and what it earned."""
