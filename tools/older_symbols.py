"""Makes the given programs and libraries run with glibc 2.34 and GCC 11's libstdc++, as RHEL 9 has them.

Debian 12's builds use only two symbols that are newer, and each has an older equal.
"""

import subprocess
import sys
from pathlib import Path


def elf_hash(name: bytes) -> bytes:
    value = 0
    for byte in name:
        value = (value << 4) + byte
        value = (value ^ (value >> 24 & 0xF0)) & 0x0FFFFFFF
    return value.to_bytes(4, "little")


def output_of(*command: str | Path) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def section(path: Path, name: str) -> slice:
    rows = (line.split() for line in output_of("objdump", "--section-headers", path).splitlines())
    row = next(row for row in rows if row[1:2] == [name])
    size, offset = int(row[2], 16), int(row[5], 16)
    return slice(offset, offset + size)


def imports(path: Path, version: str) -> list[str]:
    symbols = output_of("nm", "--dynamic", "--undefined-only", "--demangle", "--just-symbols", path).splitlines()
    return [symbol.removesuffix(f"@{version}") for symbol in symbols if symbol.endswith(f"@{version}")]


def lower_version(path: Path, symbol: str, version: str, older: str) -> bool:
    """Has the file ask for `older` in place of `version`, which it must need for `symbol` alone."""
    found = imports(path, version)
    if not found:
        return False
    if found != [symbol]:
        sys.exit(f"{path} needs {version} for {found}")
    content = bytearray(path.read_bytes())
    old, new = version.encode(), older.encode()
    # The loader compares both a version's name and that name's hash.
    for name, before, after in (
        (".dynstr", old + b"\0", new + b"\0"),
        (".gnu.version_r", elf_hash(old), elf_hash(new)),
    ):
        place = section(path, name)
        if content[place].count(before) != 1 or len(before) != len(after):
            sys.exit(f"{path}: cannot replace {version} in {name}")
        content[place] = content[place].replace(before, after)
    path.write_bytes(content)
    return True


def main() -> None:
    for path in map(Path, sys.argv[1:]):
        # The older one differs only when a waiting thread is cancelled, and Hone cancels none.
        wait = "std::condition_variable::wait(std::unique_lock<std::mutex>&)"
        lower_version(path, wait, "GLIBCXX_3.4.30", "GLIBCXX_3.4.11")
        # LLVM names temporary files with this. Before glibc had it, it came from libbsd.
        if lower_version(path, "arc4random", "GLIBC_2.36", "GLIBC_2.34"):
            output_of("patchelf", "--clear-symbol-version", "arc4random", "--add-needed", "libbsd.so.0", path)


if __name__ == "__main__":
    main()
