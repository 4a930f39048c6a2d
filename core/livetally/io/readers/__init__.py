"""Turns files, folders and data frames into records. `files.Files` is the entry point."""
