"""`fastagents schema`."""

import argparse
import sys
from collections.abc import Sequence
from pathlib import Path

from fastagents.config.reference import reference_text
from fastagents.config.schema import SHIPPED, schema_text


def schema(argv: Sequence[str]) -> int:
    parser = argparse.ArgumentParser("fastagents schema", description="print the JSON Schema of the config")
    parser.add_argument("--output", type=Path, metavar="FILE", help="write it to this file, as UTF-8")
    parser.add_argument("--path", action="store_true", help="only print where the installed copy is")
    parser.add_argument("--markdown", action="store_true", help="give the keys as a page to read, not as JSON")
    flags = parser.parse_args(argv)
    text = reference_text if flags.markdown else schema_text
    if flags.path:
        print(SHIPPED)
    elif flags.output is None:
        print(text(), end="")
    else:
        try:
            flags.output.write_text(text(), encoding="utf-8", newline="\n")
        except OSError as error:
            print(f"[ERROR] Cannot write {flags.output}: {error.strerror}. Choose another --output.", file=sys.stderr)
            return 1
    return 0
