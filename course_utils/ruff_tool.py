"""Runs Ruff, whatever configuration the folder has."""

import subprocess

from ruff import find_ruff_bin


def ruff(command: str, *arguments: str, text: str) -> str:
    """What Ruff prints for this source."""
    line = [find_ruff_bin(), command, "--isolated", "--no-cache", "--quiet", *arguments, "--stdin-filename", "dag.py"]
    return subprocess.run(line, input=text, capture_output=True, encoding="utf-8", check=False).stdout
