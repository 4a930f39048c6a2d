"""Applies the rules of a project: what they go by, what they decide, and who is served."""
