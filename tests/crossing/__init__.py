"""Calls in which features meet, generated from the families' records.

`choices` says what may be crossed, `calls` makes a call of one choice for each factor and asks the
naive reference, `ways` has the ways into the library, and `check` compares.
"""
