"""The way in: checking records, appending them to the log and decoding them from it."""
