"""The store: all that reads or writes Redis. docs/architecture.md lists what each key holds."""
