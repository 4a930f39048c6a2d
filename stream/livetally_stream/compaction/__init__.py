"""Compacts a project's log, which is also how annotators and items are erased."""
