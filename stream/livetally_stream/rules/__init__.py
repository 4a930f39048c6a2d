"""Applies a project's rules, which test, pause and ban annotators by their answers."""
