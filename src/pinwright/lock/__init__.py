"""A variant's pins to a hashed requirements lock, through uv."""
