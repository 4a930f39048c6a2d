"""The methods for `categorical`."""
