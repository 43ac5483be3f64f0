"""Comparing policies: on worlds, and on logs."""
