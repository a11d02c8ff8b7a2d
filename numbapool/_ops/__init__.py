"""The operations: one record for each family, for every rank and device.

A family says what its arrays are, how its arguments settle into a geometry, and which primitives
compute each of its members. Signatures, derivative rules and adapters all follow from that.
"""

from . import (
    auxiliary,
    average,
    conv,
    extreme,
    fractional,
    lp,
    norm,
    patches,
    resize,
    statistics,
    unpool,
)

_POOLINGS = average, extreme, fractional, lp, statistics, unpool
OPERATIONS = {
    operation.name: operation
    for module in (*_POOLINGS, auxiliary, conv, norm, patches, resize)
    for family in module.FAMILIES
    for operation in family.operations.values()
}
