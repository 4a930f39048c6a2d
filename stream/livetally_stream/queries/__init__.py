"""Reads that combine several lookups: pages, and what to ask next."""
