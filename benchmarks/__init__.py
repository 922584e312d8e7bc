"""Measurements against peers and ablations. Run each as `python -m benchmarks.NAME --help`."""
