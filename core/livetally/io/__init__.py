"""Readers and writers of files, data frames and labelling platforms' exports."""
