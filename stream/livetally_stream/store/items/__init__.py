"""A project's items in Redis: their records, sorted lists and index of annotation ids."""
