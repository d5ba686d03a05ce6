"""The benchmark that `scripts/bench` runs. docs/benchmarks.md has its method and figures."""
