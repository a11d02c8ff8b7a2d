"""Derivatives of every function, as calls of the other functions."""
