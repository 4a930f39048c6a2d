"""Readers of records: from files in `source`, and from data frames in `frames`."""
