"""Starts, supervises and repairs a deployment's processes."""
