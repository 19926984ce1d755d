"""Statistics on arrays. Nothing here knows a table, a file or the config."""
