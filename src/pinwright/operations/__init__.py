"""What each command does, composed from the packages below it."""
