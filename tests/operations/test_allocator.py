import platform
import subprocess
import sys

import pytest

# Each thread uses 50 MB in turn, and keeps its last block as a server keeps a result.
JOBS = """
import re, sys, threading
from concurrent.futures import ThreadPoolExecutor
from qcmonitor.allocator import use_one_pool
if sys.argv[1] == "True":
    use_one_pool()
threads = [ThreadPoolExecutor(1) for _ in range(4)]
kept = [one.submit(lambda: [b"x" * (n + 50_000) for n in range(1000)][-1]).result() for one in threads]
print(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])
"""

# A server's job drops an array of 200 MB, and then the server stands idle.
IDLING = """
import re, sys, time
import numpy as np
from qcmonitor import Study, allocator
from qcmonitor.web.background import Background
from qcmonitor.web.context import Site
def held():
    return int(re.search(r"VmRSS:\\s*(\\d+)", open("/proc/self/status").read())[1])
allocator._LARGE_PEAK = 0
allocator.pool_large_arrays()
allocator.give_back()
study = Study(sys.argv[1])
background = Background(Site(study, study.settings.web, ()))
background.do_what_is_due()
before = held()
np.ones(25_000_000)
print(held() - before)
background.start()
until = time.monotonic() + 30
while held() - before > 50_000 and time.monotonic() < until:
    time.sleep(0.1)
print(held() - before)
background.stop()
"""

pytestmark = pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="these are glibc's settings")


def test_the_peaks_of_successive_jobs_do_not_add_up():
    apart, shared = (
        int(subprocess.check_output([sys.executable, "-c", JOBS, str(on)])) for on in (False, True)
    )
    assert apart - shared > 100_000  # kB


@pytest.mark.slow
def test_a_server_keeps_freed_memory_only_until_it_is_idle(new_study):
    command = [sys.executable, "-c", IDLING, new_study().folder]
    after_job, idle = map(int, subprocess.check_output(command).split())
    assert after_job > 150_000 > 50_000 > idle  # kB
