"""The ways in which a table can lay out its answers, such as long, wide, nested or as counts."""
