"""Which of libstdc++'s two ABIs the C++ libraries of a host environment have."""

import re
from collections.abc import Collection, Iterator
from pathlib import Path

from feedstock_tool.binaries import symbol_names
from feedstock_tool.runner.conda_meta import installed_packages
from feedstock_tool.versions import package_name

# A library's own functions that take or return a string or a list, as the two ABIs spell them.
_SIGNS = {
    True: re.compile(rb"\0_Z(?:NK?)?(?!9__gnu_cxx)\d\w*?(?:St7__cxx11|B5cxx11)"),
    False: re.compile(rb"\0_Z(?:NK?)?(?!9__gnu_cxx)\d\w*?RKSs"),
}
_LIBRARY = re.compile(r"(^|/)lib[^/]*\.so[\d.]*$")
_OF_THE_COMPILER = re.compile(r"libstdcxx|libgcc|gcc|gxx|sysroot|lib[a-z]*san")


def libraries_by_abi(host: Path, named: Collection[str]) -> dict[bool, str]:
    """For the C++11 ABI (True) and for the old one, the name of a library that has it.

    Only those count that the recipe names, or that such a package requires, as pytorch does libtorch.
    """
    packages = installed_packages(host)
    direct = [packages[name] for name in named if name in packages and name != "python"]
    names = (n for record in direct for n in (record["name"], *map(package_name, record.get("depends", ()))))
    found: dict[bool, str] = {}
    for name in dict.fromkeys(names):
        if name in packages and not _OF_THE_COMPILER.match(name):
            for file in filter(_LIBRARY.search, packages[name].get("files", ())):
                found = dict.fromkeys(_abis(host / file), Path(file).name) | found
    return found


def _abis(library: Path) -> Iterator[bool]:
    names = b"" if library.is_symlink() else symbol_names(library)
    return (abi for abi, sign in _SIGNS.items() if sign.search(names))
