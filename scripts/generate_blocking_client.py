"""Generate client/blocking.py from client/asynchronous.py, with unasync.

Usage: python -m scripts.generate_blocking_client
"""

import subprocess
import sys
import tempfile
from pathlib import Path

import unasync  # type: ignore[import-untyped]

FOLDER = Path(__file__).resolve().parent.parent / "stream" / "livetally_stream" / "client"
SOURCE, TARGET = FOLDER / "asynchronous.py", FOLDER / "blocking.py"

_DOCSTRING = '''"""The blocking client. Do not edit it: it is generated from asynchronous.py.

To regenerate it, run `python -m scripts.generate_blocking_client`.
"""'''
_RENAMED = {
    "AsyncClient": "Client",
    "AsyncSubscription": "Subscription",
    "aclose": "close",
    "aclosing": "closing",
    "aiter_sse": "iter_sse",
    "anyio": "time",
    "aread": "read",
}


def generate() -> str:
    """Return the text that blocking.py should have."""
    with tempfile.TemporaryDirectory() as folder:
        unasync.unasync_files([str(SOURCE)], [unasync.Rule(str(FOLDER), folder, _RENAMED)])
        _, _, code = Path(folder, SOURCE.name).read_text().split('"""', 2)
    # The fixes sort the imports, and turn `for x in xs: yield x` into `yield from xs`.
    return _ruff(_ruff(_DOCSTRING + code, "check", "--fix-only", "--unsafe-fixes"), "format")


def _ruff(code: str, *arguments: str) -> str:
    command = [sys.executable, "-m", "ruff", *arguments, "--quiet", "--stdin-filename", str(TARGET)]
    return subprocess.check_output(command, input=code, text=True, cwd=FOLDER)


if __name__ == "__main__":
    TARGET.write_text(generate())
