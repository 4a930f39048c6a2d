"""The resync: a batch run on a whole stored project, whose exact results replace the live ones."""
