"""Real servers on loopback, for tests, benchmarks and local use."""
