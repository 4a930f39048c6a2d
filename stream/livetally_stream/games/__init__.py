"""Serves players: their tokens, the items that they are handed, their answers and their points."""
