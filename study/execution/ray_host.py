"""This script holds a local Ray. It writes Ray's address to a file, and ends with its parent."""

import shutil
import sys
from pathlib import Path

import ray


def main(folder: Path) -> None:
    ray.init("local", include_dashboard=False, log_to_driver=False)
    (folder / "address.partial").write_text(ray.get_runtime_context().gcs_address)
    (folder / "address.partial").rename(folder / "address")
    sys.stdin.read()  # This returns only if the parent was killed, and so could not tidy.
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
