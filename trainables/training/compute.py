"""Choose and describe the device that a process computes on."""

import platform
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch


def choose_device(gpus: float) -> torch.device:
    """Choose CUDA if the trial asked for a GPU and there is one, and the CPU otherwise.

    A worker that asked for no GPU may still see some, so the request decides. On a machine without
    a card, the request is for Ray's logical GPUs, which only limit how many trials run at once.
    """
    return torch.device("cuda" if gpus and torch.cuda.is_available() else "cpu")


def describe_compute(gpus: float) -> dict[str, str]:
    """Describe the hardware and software of a trial that asked for this many GPUs.

    The description names no host, since it is stored with the study.
    """
    device = choose_device(gpus)
    description = {
        "device": device.type,
        "processor": f"{platform.machine()} {torch.backends.cpu.get_cpu_capability()}",
        "precision": "bfloat16" if has_bfloat16(device) else "float32",
        "python": platform.python_version(),
        "torch": str(torch.__version__),
        "cuda": torch.version.cuda or "none",
    }
    if device.type == "cuda":
        card = torch.cuda.get_device_properties(device)
        description |= {
            "card": card.name,
            "card_memory": f"{card.total_memory / 2**30:.0f} GiB",
            "capability": f"{card.major}.{card.minor}",
        }
    return description


def has_bfloat16(device: torch.device) -> bool:
    """Return whether steps on this device run under bfloat16 autocast."""
    return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)


def forbid_compiling() -> None:
    """Keep torch from compiling kernels at run time, which needs a C compiler on the worker.

    TORCH_DISABLE_NATIVE_JIT does the same, but only if it is set before torch is imported.
    """
    native: Any = torch.backends.python_native
    for language in native.all_dsls:
        getattr(native, language).disable()


@contextmanager
def flushing_denormals() -> Iterator[None]:
    """Treat floats under 1e-38 as 0 on this thread.

    A fitted model has many such numbers, and Intel's CPUs are slow with them.
    """
    torch.set_flush_denormal(True)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)  # The setting reaches numpy and Python too.
