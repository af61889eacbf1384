"""Ray counts a card whether or not torch can use it. This tells the two apart."""

import subprocess
from contextlib import suppress
from pathlib import Path


def card_problem() -> str | None:
    """What is wrong, if this machine has an NVIDIA card that torch cannot compute on."""
    import torch

    try:
        if not torch.cuda.is_available() and not _card():
            return None
        # This also fails for a card that is older than the build's kernels, which `is_available` lets pass.
        square = torch.ones(8, 8, device="cuda")
        (square @ square).sum().item()
    except (AssertionError, RuntimeError) as error:
        build = (
            f"built for CUDA {torch.version.cuda}" if torch.version.cuda else "built without CUDA"
        )
        return (
            f"has {_card() or 'a card'}, but torch {torch.__version__}, {build}, cannot use it "
            f"({str(error).strip().partition(chr(10))[0]}). Install a build of torch that suits the card and its "
            "driver, or a newer driver; docs/kubernetes.md has a table. With resources.gpu at 0 it trains on the CPU."
        )
    return None


def _card() -> str | None:
    """In words, with its driver."""
    with suppress(OSError, subprocess.SubprocessError, ValueError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        listed = subprocess.run(
            query, capture_output=True, text=True, check=True, timeout=30
        ).stdout
        name, driver = listed.partition("\n")[0].rsplit(", ", 1)
        return f"the card {name} with driver {driver}"
    # A container can be given the card without the driver's programs and libraries.
    if not any(Path("/dev").glob("nvidia[0-9]*")):
        return None
    version = Path("/sys/module/nvidia/version")
    driver = f"driver {version.read_text().strip()}" if version.exists() else "an unknown driver"
    return f"a card with {driver} (nvidia-smi does not run, so check LD_LIBRARY_PATH)"
