"""Taking files, tables and results into a run."""
