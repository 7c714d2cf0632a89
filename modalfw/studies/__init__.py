"""Questions over many results."""
