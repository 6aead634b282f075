"""Terminal, JSON and HTML views of result objects."""
