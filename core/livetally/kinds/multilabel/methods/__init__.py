"""The methods for `multilabel`."""
