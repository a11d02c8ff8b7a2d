"""Moving cells: copies, fills, and padding."""
