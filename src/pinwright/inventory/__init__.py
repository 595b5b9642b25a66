"""Layer streams to packages."""
