"""What all methods share. Each method lives with its kind, in `livetally.kinds`."""
