"""Argument checks, and the immutable records that both devices compute from."""
