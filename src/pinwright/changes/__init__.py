"""Two states of a project, to the variants that differ and why."""
