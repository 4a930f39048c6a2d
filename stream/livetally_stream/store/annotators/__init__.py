"""A project's annotators in Redis: a record for each, and the sorted sets that list them."""
