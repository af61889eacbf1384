"""Freeze what this checkout stores for a study of a user's function, here the README's example:

python -m tests.released.freeze_function tests/released/format-N-function.zip
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.commands import ROOT
from tests.released.archives import pack
from tests.released.freeze import goodhart

RUN = "run study.yaml --out studies/frozen --set seeds=[0,1]"


def main():
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for name in ("shortcut.py", "study.yaml"):
            shutil.copy(ROOT / "examples/shortcut" / name, folder)
        subprocess.check_call([sys.executable, "shortcut.py"], cwd=folder)
        goodhart(folder, RUN)

        (folder / "printed").mkdir()
        for command in ("trials", "report"):
            output = goodhart(folder, f"{command} studies/frozen --format json")
            (folder / f"printed/{command}.json").write_bytes(output)
        pack(folder, sys.argv[1])


if __name__ == "__main__":
    main()
