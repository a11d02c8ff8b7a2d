"""Adapters: each lets every operation take another library's arrays, or run in its code."""
