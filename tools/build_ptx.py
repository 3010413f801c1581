"""Compiles kernels/*.cu to kernels/ptx/*.ptx with NVRTC, or with --check fails if any is stale."""

import argparse
import ctypes
import sys
import sysconfig
from pathlib import Path

KERNELS = Path(__file__).resolve().parent.parent / "kernels"

# Without fused multiply-add the kernels round as the CPU does.
OPTIONS = ["-arch=compute_61", "-std=c++17", "-default-device", "-fmad=false", f"-I{KERNELS}"]


def load_nvrtc() -> ctypes.CDLL:
    """The library of the wheel that tools/requirements.txt pins."""
    folder = Path(sysconfig.get_path("purelib")) / "nvidia/cuda_nvrtc/lib"
    ctypes.CDLL(str(folder / "libnvrtc-builtins.so.12.0"))
    return ctypes.CDLL(str(folder / "libnvrtc.so.12"))


def fetch(nvrtc: ctypes.CDLL, program: ctypes.c_void_p, what: str) -> str:
    size = ctypes.c_size_t()
    getattr(nvrtc, f"nvrtcGet{what}Size")(program, ctypes.byref(size))
    text = ctypes.create_string_buffer(size.value)
    getattr(nvrtc, f"nvrtcGet{what}")(program, text)
    return text.value.decode()


def compile_ptx(nvrtc: ctypes.CDLL, source: Path) -> str:
    program = ctypes.c_void_p()
    name = source.name.encode()
    nvrtc.nvrtcCreateProgram(ctypes.byref(program), source.read_bytes(), name, 0, None, None)
    options = (ctypes.c_char_p * len(OPTIONS))(*(option.encode() for option in OPTIONS))
    failed = nvrtc.nvrtcCompileProgram(program, len(options), options)
    log = fetch(nvrtc, program, "ProgramLog").strip()
    if failed or log:
        sys.exit(log or f"{source.name}: NVRTC failed with status {failed}")
    ptx = fetch(nvrtc, program, "PTX")
    if ".extern .func" in ptx:
        sys.exit(f"{source.name} calls a function that is not defined; no driver would load it")
    return ptx


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--check", action="store_true", help="change nothing")
    check = parser.parse_args().check

    nvrtc = load_nvrtc()
    fresh = {f"{source.stem}.ptx": compile_ptx(nvrtc, source) for source in KERNELS.glob("*.cu")}
    stored = {path.name: path.read_text() for path in KERNELS.glob("ptx/*.ptx")}
    stale = sorted(name for name in fresh | stored if fresh.get(name) != stored.get(name))
    if check and stale:
        sys.exit(f"stale PTX: {', '.join(stale)}; run `make kernels` and commit the result")
    for name in stale:
        if name in fresh:
            (KERNELS / "ptx" / name).write_text(fresh[name])
        else:
            (KERNELS / "ptx" / name).unlink()
    print(f"{len(fresh)} modules are up to date, {len(stale)} of them rebuilt")


if __name__ == "__main__":
    main()
