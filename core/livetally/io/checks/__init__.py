"""Checks that a file's columns were rightly understood, whether guessed or named by the user."""
