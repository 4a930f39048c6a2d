"""What Redis holds for players: the items that they were handed, and their points."""
