"""The `binary` kind."""
