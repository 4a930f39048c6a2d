"""Parsers of a table's cells: values, numbers, times, confidences and drawings."""
