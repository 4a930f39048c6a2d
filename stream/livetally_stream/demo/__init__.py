"""The simulated annotators and players that `livetally demo` runs against the service."""
