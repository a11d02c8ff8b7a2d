"""The command line: `python -m numbapool config` and `python -m numbapool precompile`."""

import argparse

from ._config import show_config
from ._geometry.dtypes import DTYPES
from ._precompile import FAMILIES, precompile


def main() -> None:
    parser = argparse.ArgumentParser("python -m numbapool")
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("config", help="print versions and hardware, for a bug report")
    fill = commands.add_parser("precompile", help="fill the disk cache with the CPU kernels")
    names = [dtype.name for dtype in DTYPES]
    fill.add_argument(
        "--dtypes", nargs="+", choices=names, default=["float32", "float64", "uint8", "uint16"]
    )
    fill.add_argument("--only", nargs="+", choices=FAMILIES, default=list(FAMILIES))
    given = parser.parse_args()
    if given.command == "config":
        show_config()
    else:
        precompile(given.only, given.dtypes)


if __name__ == "__main__":
    main()
