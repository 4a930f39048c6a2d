"""Projects, bans and tokens, which are kept as entries in the log's control topic.

Every process "folds" the topic: it applies the entries in order, and so arrives at the same
projects. A "revision" is the position in the topic just past an entry.
"""
