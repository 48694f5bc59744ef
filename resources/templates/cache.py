"""A cache whose entries are named after the content that they were made from, and that jobs can share safely."""

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from huggingface_hub.utils import WeakFileLock
from job import PREPARED

CACHE = Path(os.environ.get("NEMO_HOME", Path.home() / ".cache/nemo")).absolute()


def digest_of_values(*values: object) -> str:
    return hashlib.sha256(repr(values).encode()).hexdigest()[:20]


def replace_link(link: Path, target: str) -> None:
    link.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=link.parent) as scratch:
        new_link = Path(scratch, "link")
        new_link.symlink_to(target)
        new_link.replace(link)


def digest_of_file(file: Path) -> str:
    """Reads a file only once for as long as it stays untouched."""
    status = file.stat()
    memo = CACHE / "digests" / digest_of_values(file.resolve(), status.st_size, status.st_mtime_ns, status.st_ctime_ns)
    if not memo.is_symlink():
        digest = hashlib.sha256()
        with file.open("rb") as content:
            while block := content.read(1 << 24):
                digest.update(block)
        replace_link(memo, digest.hexdigest())
    return os.readlink(memo)


def digest_of_files(files: Iterable[Path]) -> str:
    with ThreadPoolExecutor(max_workers=16) as pool:
        return digest_of_values(*pool.map(digest_of_file, files))


def provide(name: str, folder: Path, content: str, settings: object, make: Callable[[Path], None]) -> Path:
    """Links prepared/NAME to the entry for this content and these settings. `make` fills a new one."""
    entry = folder.absolute() / digest_of_values(content, settings)
    folder.mkdir(parents=True, exist_ok=True)
    # The lock saves work. Safety comes from the rename, since some file systems lock only within one node.
    with WeakFileLock(f"{entry}.lock"):
        if entry.exists():
            print(f"meshplan: taking the {name} from {entry}")
        else:
            fill(entry, content, make)
    replace_link(PREPARED / name, str(entry))
    return entry


def fill(entry: Path, content: str, make: Callable[[Path], None]) -> None:
    scratch = Path(tempfile.mkdtemp(dir=entry.parent, prefix=f"{entry.name}.partial-"))
    partial = scratch / entry.name
    try:
        partial.mkdir()
        make(partial)
        (partial / "content.txt").write_text(content)
        partial.rename(entry)
    except OSError:
        if not entry.exists():  # otherwise another job was quicker
            raise
    finally:
        shutil.rmtree(scratch)
