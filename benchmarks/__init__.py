"""Speed measurements: `python -m benchmarks` (docs/speed.md)."""
