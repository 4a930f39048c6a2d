"""Explains stored estimates: each answer's weight and effect, and checks of the statistics."""
