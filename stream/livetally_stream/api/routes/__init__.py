"""The HTTP routes, with a module for each subject."""
