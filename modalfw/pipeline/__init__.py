"""From one record to one result."""
