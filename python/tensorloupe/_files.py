"""Any file that the app reads, through a process of the app's."""

import ctypes
import importlib
import json
import math
import os
import subprocess
import tempfile
import threading
import weakref
from collections.abc import Iterator, Mapping
from contextlib import ExitStack
from typing import Any

from tensorloupe import _native
from tensorloupe._native import Error

_CPU = (1, 0)
_FLOATS = ("f64", "f32", "f16", "bf16")


class _Server:
    def __init__(self, command: list[str], folder: str) -> None:
        with ExitStack() as stack:
            self._complaints = stack.enter_context(tempfile.TemporaryFile())
            # In a session of its own, so that Ctrl-C at a prompt does not end it.
            self._process = subprocess.Popen(
                command,
                cwd=folder,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=self._complaints,
                start_new_session=True,
            )
            stack.enter_context(self._process)
            self.owner = os.getpid()
            stack.callback(_kill, self._process, self.owner)
            self.stop = weakref.finalize(self, stack.pop_all().close)
        pipes: Any = (self._process.stdin, self._process.stdout)
        self._requests, self._answers = pipes
        line = self._answers.readline()
        if not line:
            raise self._failure()
        self.contents = json.loads(line)

    def _failure(self) -> Error:
        code = self._process.wait()
        self._complaints.seek(0)
        lines = self._complaints.read().decode(errors="replace").splitlines()
        self.stop()
        return Error(lines[-1].removeprefix("tensorloupe: ") if lines else f"the reader ended with code {code}")

    def read(self, index: int, into: Any) -> None:
        self._requests.write(b"%d\n" % index)
        self._requests.flush()
        if self._answers.readinto(into) < len(into):
            raise self._failure()


def _kill(process: "subprocess.Popen[bytes]", owner: int) -> None:
    if owner == os.getpid():
        process.kill()


class StoredTensor:
    """Made only by a `File`. Each `from_dlpack` reads it into host memory of its own, in row-major order."""

    def __init__(self, file: "_Reader", index: int, entry: list[Any]) -> None:
        self._file, self._index, self._code, self._bits = file, index, entry[2], entry[3]
        self.dtype: str = entry[1]
        self.shape: tuple[int, ...] = tuple(entry[4])

    def __repr__(self) -> str:
        return f"StoredTensor(dtype={self.dtype!r}, shape={self.shape})"

    def __array__(self, dtype: object = None, copy: bool | None = None) -> Any:
        return importlib.import_module("numpy").from_dlpack(self)

    def __dlpack_device__(self) -> tuple[int, int]:
        return _CPU

    def __dlpack__(
        self,
        *,
        stream: object = None,
        max_version: tuple[int, int] | None = None,
        dl_device: tuple[int, int] | None = None,
        copy: bool | None = None,
    ) -> Any:
        if dl_device is not None and tuple(dl_device) != _CPU:
            raise BufferError("a file's tensors are read to the host; move them afterwards")
        library, api = _native.library(), ctypes.pythonapi
        size = math.prod(self.shape) * self._bits // 8
        memory = library.tensorloupe_allocate(size)
        if not memory:
            raise MemoryError(f"not enough memory for {size:,} bytes")
        used = (api.PyCapsule_New, api.PyCapsule_IsValid, api.PyCapsule_GetPointer)
        functions = (ctypes.c_void_p * 3)(*(ctypes.cast(function, ctypes.c_void_p) for function in used))
        shape = (ctypes.c_int64 * len(self.shape))(*self.shape)
        is_versioned = max_version is not None and max_version[0] >= 1
        capsule = library.tensorloupe_capsule(
            functions, memory, self._code, self._bits, len(shape), shape, is_versioned
        )
        if size > 0:
            self._file.read(self._index, (ctypes.c_char * size).from_address(memory))
        return capsule


class _Reader:
    """Starts the server again after a failure, a fork or `close`."""

    def __init__(self, command: list[str]) -> None:
        self._start = (command, os.getcwd())
        self._lock = threading.Lock()
        self.server = _Server(*self._start)
        self.contents = self.server.contents

    def read(self, index: int, into: Any) -> None:
        with self._lock:
            if not self.server.stop.alive or self.server.owner != os.getpid():
                self.server = _Server(*self._start)
            try:
                if self.server.contents is not self.contents and self.server.contents != self.contents:
                    raise Error("the file has changed since it was opened; open it again")
                self.server.contents = self.contents
                self.server.read(index, into)
            except BaseException:
                # What is left of this answer would pass for the next.
                self.server.stop()
                raise


class File(Mapping[str, StoredTensor]):
    """Made only by `open`: a file's tensors by name. Only the header has been read."""

    def __init__(self, command: list[str]) -> None:
        self._reader = _Reader(command)
        contents = self._reader.contents
        self._tensors = {entry[0]: StoredTensor(self._reader, i, entry) for i, entry in enumerate(contents["tensors"])}
        self.metadata: Mapping[str, str] = dict(contents["metadata"])
        # The tensors that hold a packed weight's codes rather than its values, each with its scheme.
        self.not_decoded: Mapping[str, str] = {entry["name"]: entry["scheme"] for entry in contents["not_decoded"]}

    def __getitem__(self, name: str) -> StoredTensor:
        return self._tensors[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._tensors)

    def __len__(self) -> int:
        return len(self._tensors)

    def __repr__(self) -> str:
        return f"File({self._tensors!r})"

    def close(self) -> None:
        """Lets go of the file now, rather than when it and its tensors are collected. A later read opens it again."""
        self._reader.server.stop()

    def __enter__(self) -> "File":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()


def open(path: str | os.PathLike[str], *, floats: str | None = None, decode: bool = False) -> File:
    """Opens any file, folder of shards or cached Hugging Face model that the app does. Nothing in it is run.

    `floats` converts every floating-point tensor, such as to "f32" for NumPy, which has no bf16. Otherwise ggml's block
    types come as f32. `decode` applies the scales of FP8, GPTQ, AWQ and bitsandbytes weights.
    """
    if floats is not None and floats not in _FLOATS:
        raise ValueError(f"floats must be one of {', '.join(map(repr, _FLOATS))}, not {floats!r}")
    options = [*(["--dtype", floats] if floats else []), *(["--decode"] if decode else [])]
    return File([_native.program(), "serve", "--device", "cpu", *options, "--", os.fspath(path)])
