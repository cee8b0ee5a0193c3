"""Wheels with next to nothing in them, in a folder that the real pip takes as its index."""

import zipfile


def write(folder, name, version, requires=()):
    module = name.replace("-", "_")
    about = f"{module}-{version}.dist-info"
    fields = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    fields += [f"Requires-Dist: {line}" for line in requires]
    folder.mkdir(parents=True, exist_ok=True)
    path = folder / f"{module}-{version}-py3-none-any.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        wheel.writestr(f"{module}/__init__.py", f"__version__ = {version!r}\n")
        wheel.writestr(f"{about}/METADATA", "\n".join(fields) + "\n")
        wheel.writestr(
            f"{about}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n"
        )
        wheel.writestr(f"{about}/RECORD", "")
    return path


def install(site, name, version, requires=()):
    with zipfile.ZipFile(write(site.parent / "unpacked", name, version, requires)) as wheel:
        wheel.extractall(site)


def add_modules(path, top, folder):
    with zipfile.ZipFile(path, "a") as wheel:
        for module in (top / folder).rglob("*.py"):
            wheel.write(module, module.relative_to(top))
