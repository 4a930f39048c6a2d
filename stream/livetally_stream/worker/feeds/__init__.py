"""The feeds, which tell a worker its partitions and deliver their messages from the log."""
