"""Files: flows, tables and images."""
