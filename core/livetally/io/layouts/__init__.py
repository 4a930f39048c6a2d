"""The ways in which a table can lay out its answers, and the checks of each."""
