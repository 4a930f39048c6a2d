"""Redis: the record of estimates and weights. docs/architecture.md lists what each key holds."""
