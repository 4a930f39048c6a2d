"""Projects, bans and tokens, kept in the control topic."""
