import os
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from helpers import rainy_photo, run, save, script, visible_files, wait_for

LOCAL_ONLY = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}
CLUSTER = """
import sys, ray
# Even with usage reporting off, this server asks cloud metadata addresses where it runs.
ray._private.node.Node.start_api_server = lambda *_, **__: None
context = ray.init(num_cpus=2, num_gpus=1, include_dashboard=False, object_store_memory=10**8)
print(context.address_info["address"], flush=True)
sys.stdin.read()
"""
DRIVER_WITHOUT_CUDNN = """
import ray
from jddn.cli.run import main
from jddn.inference import providers
providers.why_no_cuda = lambda device: "no cuDNN"
shutdown = ray.shutdown
ray.shutdown = lambda: (print(len(ray._private.state.actors()), "workers"), shutdown())
main()
"""


@pytest.fixture
def cluster(monkeypatch):
    for name, value in LOCAL_ONLY.items():
        monkeypatch.setenv(name, value)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen([sys.executable, "-c", CLUSTER], **pipes) as head:
        address = head.stdout.readline().strip()
        assert address.startswith("127.0.0.1:")
        yield address, psutil.Process(head.pid)


def test_gpus_that_do_not_work_leave_a_worker_for_each_cpu(cluster):
    """In a process of its own, since Ray reads LOCAL_ONLY as it is imported."""
    names = [save(f"in/{n}.png").name for n in range(3)]
    command = [sys.executable, "-c", DRIVER_WITHOUT_CUDNN, "in", "-o", "out", "--ray", cluster[0]]
    result = subprocess.run([*command, "--provider", "cuda"], capture_output=True, text=True)
    assert "no cuDNN" in result.stderr
    assert "2 workers" in result.stdout
    assert visible_files("out") == names


def test_outputs_equal_a_local_runs_even_when_a_worker_is_killed(cluster):
    address, head = cluster
    names = [save(f"in/{n:02}.png", rainy_photo(240, 320, n)).name for n in range(40)]
    with subprocess.Popen([script("jddn-run"), "in", "-o", "spread", "--ray", address]) as driver:
        wait_for(lambda: list(Path("spread").glob("*.png")))
        workers = [
            p for p in head.children(recursive=True) if "JddnWorker" in " ".join(p.cmdline())
        ]
        workers[0].kill()
        assert len(os.listdir("spread")) < len(names)  # noqa: PTH208
    assert driver.returncode == 0
    run("in", "-o", "local")
    assert visible_files("spread") == names
    assert all(Path("spread", n).read_bytes() == Path("local", n).read_bytes() for n in names)
