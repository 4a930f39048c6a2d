"""The exact batch, run beside the live path."""
