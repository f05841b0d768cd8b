"""python -m docs.tools.examples PAGE...: run the pages' examples, and write in their output.

A page's `sh` and `python` blocks run in order, in an empty folder. A `text` block that follows one
is its standard output. The Python blocks of a page share their names.
"""

import os
import re
import subprocess
import sys
import tempfile
from pathlib import Path

_BLOCK = re.compile(r"(?ms)^```(sh|python)\n(.*?)^```\n(\n```text\n.*?^```\n)?")
_CORPUS = "the cat sat\nthe dog sat\n" * 20  # what the README calls corpus.txt
_COMPILING = re.compile(r"(?m)^Compiling kernels\..*\n")  # only a first run says this
_MARK = "\n--- a block begins ---\n"


def rerun(page: str) -> str:
    """The page with the output that its examples give now."""
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    script = ""

    def run(block: re.Match[str]) -> str:
        nonlocal script
        language, code, shown = block.groups()
        command = ["bash", "-euo", "pipefail", "-c", code]
        if language == "python":  # one that imports hankelspan, or does without it, begins afresh
            goes_on = "import " not in code or ("hankelspan." in code and "import hank" not in code)
            script = f"{script}print({_MARK!r}, end='')\n{code}" if goes_on else code
            command = [sys.executable, "-c", script]
        done = subprocess.run(
            command, cwd=folder, env=os.environ | {"PATH": path}, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{code}\n{done.stderr}")
        printed = _COMPILING.sub("", done.stdout.rpartition(_MARK)[2])
        output = f"\n```text\n{printed}```\n" if shown else ""
        return f"```{language}\n{code}```\n{output}"

    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "corpus.txt").write_text(_CORPUS)
        return _BLOCK.sub(run, page).replace(f"{folder}/", "")


def outputs(page: str) -> list[tuple[str, str]]:
    """The code of each block that shows its output, and that output."""
    blocks = [(code, shown) for _, code, shown in _BLOCK.findall(page) if shown]
    return [
        (code, shown.removeprefix("\n```text\n").removesuffix("```\n")) for code, shown in blocks
    ]


if __name__ == "__main__":
    for file in map(Path, sys.argv[1:]):
        file.write_text(rerun(file.read_text("utf-8")), "utf-8")
