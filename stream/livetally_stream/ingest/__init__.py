"""Intake: checks records, appends them to the log, and decodes them again for the workers."""
