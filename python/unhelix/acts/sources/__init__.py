"""Event sources, on arrays: event k depends only on the settings' seed and on k."""
