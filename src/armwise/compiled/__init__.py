"""What every kernel stands on: the compiler settings, shared state, tables and randomness."""
