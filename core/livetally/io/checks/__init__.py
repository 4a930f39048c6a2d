"""Checks of a reading against the data, whether it was guessed or given."""
