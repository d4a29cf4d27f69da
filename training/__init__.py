"""The commands that make each shipped model. Run each from the root, with `python -m`."""
