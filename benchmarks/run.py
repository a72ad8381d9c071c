"""Runs the benchmarks named on the command line, or all of them: `./dev bench glcm forest`."""

import importlib
import os
import sys
from pathlib import Path

# Few laptops have AVX-512, so the kernels are held to AVX2. This must precede numba's import.
if "avx512f" in Path("/proc/cpuinfo").read_text():
    os.environ.update(NUMBA_CPU_NAME="haswell", NUMBA_CPU_FEATURES="")

import harness
from qgis.core import Qgis

KNOWN = sorted(
    path.stem.removeprefix("bench_") for path in Path(__file__).parent.glob("bench_*.py")
)

if __name__ == "__main__":
    if set(sys.argv[1:]) - set(KNOWN):
        sys.exit(f"The benchmarks are: {' '.join(KNOWN)}")
    harness.start()
    print(f"QGIS {Qgis.version()}, {os.cpu_count()} cores")
    for name in sys.argv[1:] or KNOWN:
        importlib.import_module(f"bench_{name}").main()
    harness.PLUGIN.unload()
    harness.APPLICATION.exitQgis()
