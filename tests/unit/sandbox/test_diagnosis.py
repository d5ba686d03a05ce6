import os

import pytest

from gca.sandbox import devices, diagnosis
from tests.toolchains.registry import write

APPARMOR = {"proc/sys/kernel/apparmor_restrict_unprivileged_userns": "1\n"}


@pytest.mark.parametrize(
    ("error", "machine", "advice"),
    [
        ("bwrap: setting up uid map: Permission denied", APPARMOR, "/etc/apparmor.d/bwrap"),
        ("bwrap: loopback: Failed RTM_NEWADDR: Operation not permitted", APPARMOR, "/etc/apparmor.d/bwrap"),
        ("bwrap: No permissions to create new namespace", APPARMOR | {".dockerenv": ""}, "seccomp=unconfined"),
        ("bwrap: Can't mount proc on /newroot/proc", {"run/.containerenv": ""}, "systempaths=unconfined"),
        ("bwrap: Creating new namespace failed", {"proc/sys/user/max_user_namespaces": "0"}, "sysctl user.max_user"),
        ("bwrap: Creating new namespace failed", {"proc/sys/kernel/osrelease": "4.4.0-19041-Microsoft"}, "WSL 1"),
        ("bwrap: Creating new namespace failed", {}, "chroot"),
        ("sandbox-exec: sandbox_apply: Operation not permitted", {}, "cannot nest"),
    ],
)
def test_each_cause_gets_its_own_remedy(tmp_path, monkeypatch, error, machine, advice):
    write(tmp_path, machine)
    monkeypatch.setattr(diagnosis, "ROOT", tmp_path)
    monkeypatch.delenv("KUBERNETES_SERVICE_HOST", raising=False)
    assert advice in diagnosis.remedy(error, "/usr/bin/bwrap", ())


def test_an_unknown_cause_gets_no_guess():
    assert diagnosis.remedy("bwrap: Unknown option", "/usr/bin/bwrap", ()) == ""


def test_a_gpu_is_mentioned_until_the_user_has_chosen(tmp_path, monkeypatch):
    monkeypatch.setattr(devices, "ACCELERATORS", (pattern := f"{tmp_path}/nvidia*", f"{tmp_path}/kfd"))
    monkeypatch.setattr(devices, "USUAL_DEVICES", ())
    assert list(devices.device_warnings(None)) == []
    (tmp_path / "nvidia0").touch()
    assert f'devices = ["{pattern}"]' in next(devices.device_warnings(None))
    assert list(devices.device_warnings(())) == list(devices.device_warnings([pattern, os.devnull])) == []
    assert "matches nothing" in next(devices.device_warnings([f"{tmp_path}/kfd"]))
