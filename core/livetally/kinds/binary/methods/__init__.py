"""The methods for `binary`."""
