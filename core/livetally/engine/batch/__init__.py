"""The batch engine, which runs a method to convergence on all of a project's answers."""
