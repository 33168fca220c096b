"""Which installed distribution a module belongs to, and its version."""

import glob
import os
from functools import cache
from pathlib import Path


def installed_version(distribution: str) -> str | None:
    from importlib import metadata

    try:
        return metadata.version(distribution)
    except metadata.PackageNotFoundError:
        return None


@cache
def metadata_of(module: str, file: str) -> Path | None:
    """The `.dist-info` folder that installed this module's file.

    `importlib.metadata.packages_distributions` would parse every package's list of files, which takes a second.
    """
    depth = module.count(".") + os.path.basename(file).startswith("__init__.")
    if depth >= len(parents := Path(file).parents):
        return None
    root, top = parents[depth], module.partition(".")[0].lower()
    folders = [Path(each) for each in glob.glob(os.path.join(glob.escape(str(root)), "*.dist-info"))]
    if namesake := next((each for each in folders if distribution_name(each) == top), None):
        return namesake
    line = f"\n{Path(file).relative_to(root).as_posix()},".encode()
    likeliest_first = sorted(folders, key=lambda each: top not in each.name.lower())
    records = (each / "RECORD" for each in likeliest_first)
    return next((record.parent for record in records if record.is_file() and line in b"\n" + record.read_bytes()), None)


def distribution_name(metadata: Path) -> str:
    return metadata.name.partition("-")[0].lower()
