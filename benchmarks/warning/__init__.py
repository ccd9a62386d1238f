"""The early warning beside a step count, on generated runs: `python -m benchmarks.warning`."""
