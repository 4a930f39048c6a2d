"""The speed benchmarks: `make bench`."""
