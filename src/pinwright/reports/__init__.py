"""Results to text, JSON, Markdown and HTML. Nothing here reads or writes a file."""
