"""Moving cells: copies, staged boxes, and padding."""
