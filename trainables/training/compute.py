"""What a process computes on."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager

import torch


def choose_device(gpus: float) -> torch.device:
    """A worker that asked for no GPU may still see some, so the request decides.

    Without a card the request is for Ray's logical GPUs, which only ration trials.
    """
    return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")


def describe_compute(gpus: float) -> dict[str, str]:
    """For a trial that asked for `gpus`. Names no host, since it is stored."""
    device = choose_device(gpus)
    described = {
        "device": device.type,
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "precision": "bfloat16" if has_bfloat16(device) else "float32",
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda or "none",
    }
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        described |= {
            "card": card.name,
            "card_memory": f"{card.total_memory / 2**30:.0f} GiB",
            "capability": f"{card.major}.{card.minor}",
        }
    return described


def has_bfloat16(device: torch.device) -> bool:
    """Whether steps on this device run under bfloat16 autocast."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Takes floats under 1e-38 as 0 on this thread. A fitted model has many, and Intel's CPUs are slow with them."""
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)  # The setting reaches numpy and Python too.
