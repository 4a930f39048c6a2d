"""Items as they are stored, and the merge that applies edits to them."""
