"""Players: their tokens, what they are handed, their answers and their points."""
