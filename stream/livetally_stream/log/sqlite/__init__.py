"""The log on SQLite, for embedded mode."""
