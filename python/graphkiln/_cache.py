"""Compiled models on disk, so that a source model is compiled only once.

KEY.om is named by the content of everything that its build reads. Hashing that takes time, so a
small .ref file remembers the key for as long as none of those files changes.
The cache is only ever a shortcut: whatever is wrong with it, the model is compiled instead.
"""

import contextlib
import json
import mmap
import os
import re
import time
from pathlib import Path

from graphkiln import _native

_DEFAULT_MEGABYTES = 4096
_OUR_FILES = re.compile(r"[0-9a-f]{32}\.(om|ref)")
# The protobuf bytes with which an ONNX tensor names its external data, up to the name's length.
_EXTERNAL_DATA = re.compile(rb"\n\x08location\x12([\x80-\xff]?[\x00-\x7f])")
_FOLDER_OPTIONS = ("calibrate", "samples")
# A file may change again within one tick of its clock, and then its times would not show it.
_SETTLING_SECONDS = 2

Stamp = list[str | int]


def default_folder() -> Path:
    user_cache = os.environ.get("XDG_CACHE_HOME") or os.path.expanduser("~/.cache")  # noqa: PTH111
    return Path(os.environ.get("KILN_CACHE") or Path(user_cache, "graphkiln"), "models")


def _limit_bytes() -> int:
    text = os.environ.get("KILN_CACHE_MB") or str(_DEFAULT_MEGABYTES)
    if not text.isdecimal():
        raise _native.Error(f"KILN_CACHE_MB: expected a number of megabytes, found {text!r}")
    return int(text) * 1_000_000


def _stamp(path: Path) -> Stamp:
    status = path.stat()
    return [str(path), status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns]


def _hash(*parts: object) -> str:
    """Also of this very build of GraphKiln, since the next may compile differently."""
    library = Path(_native.__file__).stat()
    parts += (_native.version, library.st_size, library.st_mtime_ns)
    return _native.fingerprint(json.dumps(parts, sort_keys=True).encode())


def _external_data(model: Path) -> list[Path]:
    names = set()
    with model.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as content:
        for match in _EXTERNAL_DATA.finditer(content):
            length = sum((byte & 0x7F) << (7 * i) for i, byte in enumerate(match[1]))
            names.add(os.fsdecode(content[match.end() : match.end() + length]))
    return [model.parent / name for name in sorted(names)]


def _files_read(source: Path | bytes, options: dict[str, str]) -> list[Path]:
    """The source, its external data, and the files and folders that options name."""
    files = [source, *_external_data(source)] if isinstance(source, Path) else []
    for name, value in sorted(options.items()):
        path = Path(value).absolute()
        files += [path, *sorted(path.rglob("*"))] if value and name in _FOLDER_OPTIONS else [path]
    return [path for path in files if os.path.isfile(path)]  # noqa: PTH113 (it never raises)


class ModelCache:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._limit = _limit_bytes()

    def open(self, source: Path | bytes, options: dict[str, str], threads: int) -> _native.Model:
        key = self._key(source, options) if self._limit else None
        if key is None:
            return _native.compile(source, options)
        entry = self._folder / f"{key}.om"
        with contextlib.suppress(_native.Error):
            return self._load(entry, threads)
        model = _native.compile(source, options)
        with contextlib.suppress(OSError, _native.Error):
            if self._key(source, options) == key:  # Or the source changed during the build.
                model.save(entry)
                model = self._load(entry, threads)  # Mapped, so that processes share it.
                self._trim()
        return model

    @staticmethod
    def _load(entry: Path, threads: int) -> _native.Model:
        model = _native.load(entry, threads)
        with contextlib.suppress(OSError):
            os.utime(entry)  # It is now the last to be trimmed.
        return model

    def _key(self, source: Path | bytes, options: dict[str, str]) -> str | None:
        """None if the cache cannot serve this model."""
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if isinstance(source, bytes):
                files = map(_native.fingerprint, _files_read(source, options))
                return _hash(_native.fingerprint(source), *files, options)
            return self._key_of_file(source, options)
        except (OSError, ValueError):
            return None

    def _key_of_file(self, source: Path, options: dict[str, str]) -> str:
        # Options may name files relative to the working folder.
        place = str(Path.cwd()) if options else ""
        # A file that is added to a folder changes none of the stamps.
        listing = [str(path) for path in _files_read(b"", options)]
        reference = self._folder / f"{_hash(str(source), place, options, listing)}.ref"
        with contextlib.suppress(OSError, ValueError, TypeError, LookupError):
            key, stamps, check = json.loads(reference.read_text())
            if check == _hash(key, stamps) and all(_stamp(Path(s[0])) == s for s in stamps):
                return str(key)

        files = _files_read(source, options)
        stamps = [_stamp(path) for path in files]
        settled = time.time_ns() - _SETTLING_SECONDS * 10**9
        key = _hash(*map(_native.fingerprint, files), options)
        if all(stamp[-1] < settled for stamp in stamps):
            with contextlib.suppress(OSError):
                reference.write_text(json.dumps([key, stamps, _hash(key, stamps)]))
        return key

    def _trim(self) -> None:
        """Removes the least recently used files. A process that has one mapped keeps it."""
        ours = [path for path in self._folder.iterdir() if _OUR_FILES.fullmatch(path.name)]
        total = 0
        for path in sorted(ours, key=lambda path: path.stat().st_mtime_ns, reverse=True):
            size = path.stat().st_size
            if total + size > self._limit:
                path.unlink(missing_ok=True)
            else:
                total += size
