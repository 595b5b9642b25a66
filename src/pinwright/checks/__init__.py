"""Pure functions from pins, packages and policy to findings."""
