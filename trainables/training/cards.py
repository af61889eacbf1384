"""Ray counts a card whether or not torch can use it. This tells the two apart."""

import subprocess
from contextlib import suppress
from pathlib import Path

import torch


def card_problem() -> str | None:
    """Say what is wrong, if this machine has an NVIDIA card that torch cannot compute on."""
    try:
        if not torch.cuda.is_available() and not _card():
            return None
        # This also fails for a card older than the build's kernels, which `is_available` allows.
        square = torch.ones(8, 8, device="cuda")
        (square @ square).sum().item()
    except (AssertionError, RuntimeError) as error:
        cuda = torch.version.cuda
        build = f"built for CUDA {cuda}" if cuda else "built without CUDA"
        reason = str(error).strip().partition("\n")[0]
        return (
            f"has {_card() or 'a card'}, but torch {torch.__version__}, {build}, cannot use it "
            f"({reason}). Install a build of torch that suits the card and its driver, or a newer "
            "driver; docs/kubernetes.md has a table. With resources.gpu at 0 it trains on the CPU."
        )
    return None


def _card() -> str | None:
    """Describe this machine's card and its driver, if it has one."""
    with suppress(OSError, subprocess.SubprocessError, ValueError):
        query = ["nvidia-smi", "--query-gpu=name,driver_version", "--format=csv,noheader"]
        listed = subprocess.run(query, capture_output=True, text=True, check=True, timeout=30)
        name, driver = listed.stdout.partition("\n")[0].rsplit(", ", 1)
        return f"the card {name} with driver {driver}"

    # A container can be given the card without the driver's programs and libraries.
    if not any(Path("/dev").glob("nvidia[0-9]*")):
        return None
    version = Path("/sys/module/nvidia/version")
    driver = f"driver {version.read_text().strip()}" if version.exists() else "an unknown driver"
    return f"a card with {driver} (nvidia-smi does not run, so check LD_LIBRARY_PATH)"
