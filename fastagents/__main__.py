"""`python -m fastagents` is the `fastagents` command."""

import sys

from fastagents.cli import main

if __name__ == "__main__":
    sys.exit(main())
