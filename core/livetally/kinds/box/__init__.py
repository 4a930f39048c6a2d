"""The `box` kind."""
