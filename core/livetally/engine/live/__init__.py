"""The live engine, which updates only the items that new edits touch."""
