"""File readers and simulated worlds, all yielding batches."""
