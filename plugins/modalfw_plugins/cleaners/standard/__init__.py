"""The default cleaner."""
