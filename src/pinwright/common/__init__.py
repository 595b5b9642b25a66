"""What every room needs: errors, findings, files, YAML, processes, HTTP and the shared tables."""
