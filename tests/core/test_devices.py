"""The memory that a fit may take."""

from sdulearn.core import devices


def test_a_cgroups_limit_bounds_the_free_memory(tmp_path, monkeypatch):
    (tmp_path / "job/step").mkdir(parents=True)
    (tmp_path / "own").write_text("0::/job/step\n")
    for folder, limit in {"job": "5000", "job/step": "max"}.items():
        (tmp_path / folder / "memory.max").write_text(limit)
        (tmp_path / folder / "memory.stat").write_text("anon 1000\nfile 3000\n")
    monkeypatch.setattr(devices, "_OWN_CGROUPS", tmp_path / "own")
    monkeypatch.setattr(devices, "_CGROUP_ROOT", tmp_path)
    monkeypatch.setattr(devices, "_cgroup_folders", devices._cgroup_folders.__wrapped__)
    assert devices.free_bytes(devices.CPU) == 4000
