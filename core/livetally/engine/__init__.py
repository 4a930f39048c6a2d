"""The one engine behind `aggregate`, `Tally` and the service.

It reads a project through a `State` and answers with a `Change`. Whoever owns the state commits the
change: `Tally` to memory, the service to Redis.
"""
