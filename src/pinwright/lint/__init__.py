"""`pinwright check`: faults in a project that need no image."""
