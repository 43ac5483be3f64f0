"""Benchmarks. Run them with `python -m benchmarks NAME`, on an otherwise idle machine."""
