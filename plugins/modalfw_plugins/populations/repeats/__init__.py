"""Many records of one structure, from the same sensors."""
