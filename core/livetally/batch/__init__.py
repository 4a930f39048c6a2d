"""The exact batch, with no server: from files, tables or records to results."""
