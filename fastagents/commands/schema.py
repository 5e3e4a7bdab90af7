"""`fastagents schema`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fastagents.config.schema import SHIPPED, schema_text


def schema(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastagents schema", description="print the JSON Schema of the config")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write it to this file, as UTF-8")
    parser.add_argument("--path", action="store_true", help="only print where the installed copy is")
    flags = parser.parse_args(argv)
    if flags.path:
        print(SHIPPED)
    elif flags.output is None:
        print(schema_text(), end="")
    else:
        try:
            flags.output.write_text(schema_text(), encoding="utf-8", newline="\n")
        except OSError as error:
            print(f"[ERROR] Cannot write {flags.output}: {error.strerror}. Choose another --output.", file=sys.stderr)
            return 1
    return 0
