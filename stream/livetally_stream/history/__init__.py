"""How a project's figures have changed, and what it will take to finish."""
