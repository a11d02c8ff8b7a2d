"""Argument checks, and the immutable records that both devices compute from.

Everything here runs as plain Python and inside `@njit`. The few functions that inspect a
value's type have compiled twins in `_interop.njit`.
"""
