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


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="only glibc keeps memory for each thread")
def test_the_peaks_of_successive_jobs_do_not_add_up():
    apart, shared = (
        int(subprocess.check_output([sys.executable, "-c", JOBS, str(on)])) for on in (False, True)
    )
    assert apart - shared > 100_000  # kB
