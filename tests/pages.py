"""Runs the code in a page of the manual, as a reader would.

Blocks marked `python` or `sh` are run. Blocks marked `py` or `console` are only shown.
"""

import os
import re
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parent.parent


def blocks(page, replace=()):
    """Returns each block that is run, as (language, code), with some text replaced."""
    text = (ROOT / page).read_text()
    for old, new in dict(replace).items():
        text = text.replace(old, new)
    return re.findall(r"^```(python|sh)\n(.*?)^```", text, re.S | re.M)


def run_blocks(chosen, folder, url="", python=sys.executable):
    """Runs the blocks in order, the Python ones in one process. Returns the lines printed."""
    steps = ["import subprocess"]
    for language, code in chosen:
        shell = f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {code!r}], check=True)"
        steps.append(code if language == "python" else shell)
    path = f"{Path(python).parent}{os.pathsep}{os.environ['PATH']}"
    variables = os.environ | {"PATH": path, "LIVETALLY_URL": url}
    command = [python, "-u", "-c", "\n".join(steps)]
    return subprocess.check_output(command, cwd=folder, env=variables, text=True).splitlines()
