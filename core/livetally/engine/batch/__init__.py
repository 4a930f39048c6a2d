"""The exact batch, which runs a method to convergence on every answer."""
