"""Models predict a mean and an uncertainty for each candidate, and learn."""
