"""Fits estimates to all the answers at once, from files, tables or records, with no server."""
