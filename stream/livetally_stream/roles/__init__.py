"""Running and repairing a deployment."""
