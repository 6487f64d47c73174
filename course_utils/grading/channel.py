"""Messages between the grader and a kernel: plain data, one line each."""

import socket
import time
from typing import Any

from course_utils.model import plain


class Channel:
    def __init__(self, connection: socket.socket, *, longest: int) -> None:
        self._socket = connection
        self._longest = longest
        self._buffer = bytearray()
        self._searched = 0

    def send(self, *message: object, seconds: float | None = None) -> None:
        self._socket.settimeout(seconds)
        self._socket.sendall(plain.dumps(message) + b"\n")

    def receive(self, seconds: float | None = None) -> Any:
        """Raises TimeoutError, EOFError, or ValueError for what is too long or not plain data."""
        deadline = None if seconds is None else time.monotonic() + seconds
        while (end := self._buffer.find(b"\n", self._searched)) < 0:
            self._searched = len(self._buffer)
            if self._searched > self._longest:
                raise ValueError("the message is too long")
            self._socket.settimeout(deadline and max(deadline - time.monotonic(), 1e-4))
            if not (chunk := self._socket.recv(1 << 18)):
                raise EOFError
            self._buffer += chunk
        line = bytes(self._buffer[:end])
        del self._buffer[: end + 1]
        self._searched = 0
        return plain.loads(line)

    def close(self) -> None:
        self._socket.close()
