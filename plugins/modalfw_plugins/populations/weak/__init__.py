"""Weak modes, heard in a record because its population says where to listen."""
