"""Records a project's figures over time, and forecasts the answers that it still needs."""
