"""Compiles every kernel to machine code for 64-bit ARM, for the argument types that the tests used.

numba's cache keeps the LLVM code of each kernel that has run, so run the tests first. A kernel that
no test ran is an error.
"""

import importlib
import pkgutil
import re
import sys

from llvmlite import binding as llvm

from canopymap import algorithms
from canopymap.algorithms.kernels import _Kernel

# Each system with the oldest processor that it runs on.
TARGETS = {"aarch64-unknown-linux-gnu": "generic", "arm64-apple-macosx11.0": "apple-m1"}
X86_ONLY = re.compile(r"@llvm\.x86\.[\w.]+|\bx86_(?:fp80|mmx|amx)\b|\bcall .* asm ")


def kernels():
    for found in pkgutil.walk_packages(algorithms.__path__, f"{algorithms.__name__}."):
        for name, value in vars(importlib.import_module(found.name)).items():
            if isinstance(value, _Kernel) and value._function.__module__ == found.name:
                yield f"{found.name}.{name}", value


def cached_bitcode(kernel):
    """The kernel's LLVM code for each signature. numba has no public way to its cache."""
    cache = kernel._prepared()._cache._cache_file
    by_signature = {key[0]: file for key, file in cache._load_index().items()}
    for file in by_signature.values():
        (_name, _kind, (_machine_code, bitcode)), *_ = cache._load_data(file)
        yield bitcode


def compile_for_arm(bitcode):
    # The x86 code generator has put its own atomic subtraction into numba's reference counting.
    code = str(llvm.parse_bitcode(bitcode)).replace("@llvm.x86.atomic.sub.", "@subtract.")
    code = re.sub(r"(?m)^(declare .*@subtract\..*) immarg", r"\1", code)
    if found := X86_ONLY.search(code):
        raise RuntimeError(f"{found[0]} exists only on x86")
    for triple, processor in TARGETS.items():
        machine = llvm.Target.from_triple(triple).create_target_machine(processor)
        module = llvm.parse_assembly(code)
        module.triple, module.data_layout = triple, str(machine.target_data)
        module.verify()
        machine.emit_object(module)


def main():
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    failures, counts = [], []
    for name, kernel in kernels():
        versions = list(cached_bitcode(kernel))
        counts.append(len(versions))
        if not versions:
            failures.append(f"{name}: no test has run it since its file changed.")
        for bitcode in versions:
            try:
                compile_for_arm(bitcode)
            except RuntimeError as error:
                failures.append(f"{name}: {error}.")
    if failures or not counts:
        sys.exit("\n".join(failures) or "No kernel was found.")
    print(f"{len(counts)} kernels with {sum(counts)} signatures compile for 64-bit ARM.")


if __name__ == "__main__":
    main()
