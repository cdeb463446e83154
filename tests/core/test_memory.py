"""The memory guard sees every cap that the process runs under."""

import subprocess
import sys

import pytest

from subspace2d.core import memory

MB = 10**6


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux enforces these limits")
@pytest.mark.parametrize(("limit", "flag"), [("RLIMIT_AS", "-v"), ("RLIMIT_DATA", "-d")])
def test_a_ulimit(limit, flag):
    script = (
        "import resource; from subspace2d.core.memory import require\n"
        f"resource.setrlimit(resource.{limit}, (400 * 10**6,) * 2)\n"
        "require(1e8, 'a small job', 'wait'); require(4e8, 'a large job', 'shrink it')"
    )
    error = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stderr
    assert "400 MB of memory is needed for a large job" in error
    assert f"under 'ulimit {flag}'. Shrink it." in error


@pytest.mark.parametrize(
    ("membership", "folder", "limit", "use", "cache", "unlimited"),
    [
        ("0::/job/step", "", "memory.max", "memory.current", "inactive_file", "max"),
        (
            "5:cpu:/other\n4:memory:/job/step",
            "memory",
            "memory.limit_in_bytes",
            "memory.usage_in_bytes",
            "total_inactive_file",
            2**63 - 4096,
        ),
    ],
)
def test_a_cgroup_above_this_one(
    tmp_path, monkeypatch, membership, folder, limit, use, cache, unlimited
):
    (tmp_path / "own").write_text(membership)
    (tmp_path / folder / "job/step").mkdir(parents=True)
    for group, most in (("job", 300 * MB), ("job/step", unlimited)):
        files = {limit: most, use: 250 * MB, "memory.stat": f"anon 7\n{cache} {50 * MB}"}
        for name, value in files.items():
            (tmp_path / folder / group / name).write_text(f"{value}\n")
    monkeypatch.setattr(memory, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(memory, "_CGROUP_ROOT", tmp_path)
    memory.require(90 * MB, "a small job", "wait")
    with pytest.raises(MemoryError, match=r"100 MB is available under .*cgroup"):
        memory.require(110 * MB, "a large job", "shrink it")
