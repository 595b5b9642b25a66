"""Known vulnerabilities and VEX statements."""
