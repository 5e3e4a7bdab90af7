"""Writes a command so that, once pasted, it passes its arguments on unchanged."""

import re
import shlex
import sys
from collections.abc import Sequence

_BARE = re.compile(r"[\w./\\:+][\w./\\:=+-]*|--[\w-]+|-\w+")  # PowerShell splits -a.b and -a:b
_LIVE_IN_DOUBLE_QUOTES = re.compile(r'[$`%!"\u201c-\u201e]|\\$')  # in cmd, PowerShell or both
_SINGLE_QUOTE = re.compile("['\u2018-\u201b]")  # PowerShell takes curly ones too


def command_line(words: Sequence[str], platform: str = sys.platform) -> str:
    """Quotes a command. On Windows it suits both cmd and PowerShell if it can, or says that it is for PowerShell."""
    if platform != "win32":
        return shlex.join(words)
    if not any(_LIVE_IN_DOUBLE_QUOTES.search(word) for word in words if not _BARE.fullmatch(word)):
        return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in words)
    quoted = (word if _BARE.fullmatch(word) else "'" + _SINGLE_QUOTE.sub(r"\g<0>\g<0>", word) + "'" for word in words)
    return " ".join(quoted) + "  # in PowerShell"
