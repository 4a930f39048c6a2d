"""Threads, child processes, scheduling and health. Nothing here knows what a project is."""
