"""Finds the device nodes that commands may use. bubblewrap's own /dev has no GPU."""

import glob
from collections.abc import Iterator, Sequence
from pathlib import Path

# These are the nodes of NVIDIA's and AMD's GPUs, of WSL's GPU, and of other accelerators. A run warns of them.
ACCELERATORS = ("/dev/nvidia*", "/dev/kfd", "/dev/dxg", "/dev/accel*")
# Nearly every computer has these, for graphics and for virtual machines. So only `gca doctor` mentions them.
USUAL_DEVICES = ("/dev/dri", "/dev/kvm")


def device_paths(patterns: Sequence[str]) -> list[Path]:
    return sorted({Path(path) for pattern in patterns for path in glob.glob(pattern)})  # noqa: PTH207


def present(patterns: Sequence[str]) -> list[str]:
    return [pattern for pattern in patterns if device_paths([pattern])]


def device_warnings(setting: Sequence[str] | None) -> Iterator[str]:
    """`setting` is the value of `devices`. Any value, even an empty list, shows that the user has chosen."""
    if setting is not None:
        yield from (f"`devices` matches nothing: {pattern}." for pattern in setting if not device_paths([pattern]))
    elif accelerators := present(ACCELERATORS):
        listed = ", ".join(f'"{name}"' for name in accelerators + present(USUAL_DEVICES[:1]))
        yield (
            f"In the sandbox, commands cannot use this machine's GPU. To allow it, add devices = [{listed}] to "
            "System/gca.toml. If the work needs none, add devices = []."
        )
