"""Whether the followed modes are still healthy."""
