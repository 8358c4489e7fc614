"""Either end of the link, written from docs/live.md."""

import json
import os
import socket
import struct
import tempfile

import numpy as np

TYPES = {"f64": "f8", "f32": "f4", "f16": "f2", "i64": "i8", "i32": "i4", "i16": "i2", "u8": "u1", "bool": "?"}
TYPES |= {"c64": "c8", "bf16": "u2", "i8": "i1", "f4_e2m1": "u1"}


def frame(body, files=0):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    return b"TLNK" + struct.pack("<II", len(data), files) + data


def memory_file(data):
    with tempfile.TemporaryFile(buffering=0) as file:
        file.write(data)
        return os.dup(file.fileno())


class End:
    def __init__(self, connection):
        self.socket = connection
        self.socket.settimeout(30)

    @classmethod
    def to_window(cls, path, greets=True):
        end = cls(socket.socket(socket.AF_UNIX))
        end.socket.connect(str(path))
        if greets:
            end.send({"type": "hello", "protocol": 1, "program": "test"})
            assert end.receive()["type"] == "welcome"
        return end

    def send(self, body, files=()):
        data = frame(body, len(files))
        if rest := data[socket.send_fds(self.socket, [data], files) if files else 0 :]:
            self.socket.sendall(rest)

    def receive(self):
        """With the contents of its files under "files". None once the other side has hung up."""
        header, files, _, _ = socket.recv_fds(self.socket, 12, 64)
        if not header:
            return None
        length, count = struct.unpack("<II", header[4:])
        assert (header[:4], count) == (b"TLNK", len(files))
        with self.socket.makefile("rb", buffering=0) as stream:
            body = b""
            while len(body) < length:
                body += stream.read(length - len(body))
        contents = [os.pread(file, os.fstat(file).st_size, 0) for file in files]
        for file in files:
            os.close(file)
        return json.loads(body) | {"files": contents}


class FakeWindow(End):
    def __init__(self, listener):
        super().__init__(listener.accept()[0])
        self.hello = self.receive()
        self.send({"type": "welcome", "protocol": 1, "gpu": ""})

    def take(self):
        """The next update, with its tensors as NumPy arrays under "arrays"."""
        update = self.receive()
        self.send({"type": "done", "source": update["source"]})
        arrays = {}
        for entry in update.get("tensors", []):
            dtype, shape = np.dtype(TYPES[entry["dtype"]]), entry["shape"]
            strides = [stride * dtype.itemsize for stride in entry["strides"]]
            below = sum((size - 1) * min(stride, 0) for size, stride in zip(shape, strides, strict=True) if size)
            memory = update["files"][entry["segment"]]
            arrays[entry["name"]] = (
                np.ndarray(shape, dtype, memory, entry["offset"] - below, strides) if all(shape) else np.empty(shape)
            )
        return update | {"arrays": arrays}

    def want(self, source, *names):
        self.send({"type": "want", "source": source, "names": names})
