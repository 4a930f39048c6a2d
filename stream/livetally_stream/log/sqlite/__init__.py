"""The log and the worker's feed on SQLite, for embedded mode."""
