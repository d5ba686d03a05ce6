"""Finds the device nodes that commands may use. bubblewrap's own /dev has no GPU."""

import glob
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

# These are the nodes of NVIDIA, of AMD, of other GPUs, of WSL's GPU, of other accelerators, and of virtual machines.
ACCELERATORS = ("/dev/nvidia*", "/dev/kfd", "/dev/dri", "/dev/dxg", "/dev/accel*", "/dev/kvm")


def device_paths(patterns: Sequence[str]) -> list[Path]:
    return sorted({Path(path) for pattern in patterns for path in glob.glob(pattern)})  # noqa: PTH207


def device_warnings(setting: Sequence[str] | None) -> Iterator[str]:
    """`setting` is the value of `devices`. Any value, even an empty list, shows that the user has chosen."""
    if setting is not None:
        yield from (f"`devices` matches nothing: {pattern}." for pattern in setting if not device_paths([pattern]))
    elif usable := [name for name in ACCELERATORS if any(os.access(path, os.R_OK) for path in device_paths([name]))]:
        listed = ", ".join(f'"{name}"' for name in usable)
        yield (
            f"In the sandbox, commands cannot use this machine's GPU or KVM. To allow it, add devices = [{listed}] to "
            "System/gca.toml. If the work needs neither, add devices = []."
        )
