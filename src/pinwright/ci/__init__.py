"""What CI systems read: a GitHub Actions matrix and a bake file."""
