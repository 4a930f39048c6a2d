"""The one engine behind `aggregate`, `Tally` and the service.

It has two ways to run a method:

- `live`: a *micro-batch* applies some edits to stored items, and estimates those items once. It
  reads a project through a `ProjectState`, and returns an `Update`. The caller commits that:
  `Tally` to memory, and a worker to Redis.
- `batch`: sorts the items and their answers by id, starts cold, and sweeps until the method
  converges. `aggregate` runs it on files, and a *resync* runs it on a stored project and replaces
  the live results.

Flags, confusion matrices and the calibration of confidence come only from the batch, which has
every answer at hand. Keeping them live would mean storing more for each annotation.

An answer *stands* if it is its annotator's latest on its item, and is not retracted or deleted. It
is *in force* if it also counts: it is not gold, not by a banned annotator and not set aside.
"""
