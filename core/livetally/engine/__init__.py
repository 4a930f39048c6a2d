"""The one engine behind `aggregate`, `Tally` and the service.

It reads a project through a `State`, and returns a `Change` for each partition that it touched.
The caller commits them: `Tally` to memory, and a worker to Redis.
"""
