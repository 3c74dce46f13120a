"""What every layer uses: types, limits, messages, shared docstrings, compiling and threads."""
