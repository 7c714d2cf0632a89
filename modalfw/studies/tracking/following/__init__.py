"""Following each mode from record to record."""
