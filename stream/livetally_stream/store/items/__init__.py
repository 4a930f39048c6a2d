"""A project's items in Redis, with their orders and their annotation ids."""
