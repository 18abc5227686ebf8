"""The real command line, in a process of its own."""

import os
import subprocess
import sys


def terahisto(*arguments, before="", cwd=None, **environment):
    """Run a command, after the Python statements `before`."""
    code = f"{before}\nfrom terahisto.cli import main\nmain()"
    return subprocess.run(
        [sys.executable, "-c", code, *map(str, arguments)],
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
        errors="replace",
        check=False,
    )


def contents(folder):
    """Everything under a folder, hidden or not: the bytes of a file, None for a folder."""
    return {
        path.relative_to(folder).as_posix(): path.read_bytes() if path.is_file() else None
        for path in folder.rglob("*")
    }
