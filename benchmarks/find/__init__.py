"""`unhelix find` and its readers."""
