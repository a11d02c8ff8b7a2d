"""How a call becomes a program of launches, and how that is run."""
