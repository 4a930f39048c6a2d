"""The fault harness: `make chaos`."""
