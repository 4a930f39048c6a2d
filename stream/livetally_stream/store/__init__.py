"""All the code that reads or writes Redis. `keys.py` says what each key holds.

Redis holds what has been counted from the log, and can be rebuilt from the log. These words recur:

- An item's home is the one partition that stores the item.
- A partition's owner is the one worker that may write it. The owner of partition 0 also writes the
  annotators' records.
- The shared keys belong to a whole project, and not to one partition.
- A share is what one update of some items adds to the annotators' statistics.
- A wipe erases a project from Redis, so that the project is counted again from the log.
- The epoch is a number that rises whenever Redis may have lost writes. Every item's and annotator's
  state is then sent to subscribers again.
- The generation is a number that rises when a change of method or classes makes the stored
  statistics unusable.
"""
