"""The one engine behind `aggregate`, `Tally` and the service.

It reads a project through a `ProjectState`, and returns an `Update`.
The caller commits that: `Tally` to memory, and a worker to Redis.
"""
