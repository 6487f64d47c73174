"""A student's kernel: ipykernel's own, answering over one socket instead of five ZeroMQ ports.

Everything here runs beside the student's code, so the grader believes none of it.
"""

import asyncio
import io
import json
import logging
import signal
import sys
from types import SimpleNamespace
from typing import Any
from unittest import mock

from ipykernel.ipkernel import IPythonKernel
from jupyter_client.session import Session
from traitlets.config import Config

from course_utils.errors import CourseError
from course_utils.grading.channel import Channel
from course_utils.grading.limits import OUTPUT_CHARACTERS, RICH_OUTPUT_BYTES

_CUT = "\n[... the rest of the output was cut ...]\n"


class _Outputs:
    """The outputs of the cell that is running, in notebook form."""

    def __init__(self) -> None:
        self.items: list[dict[str, Any]] = []
        self.room = {"stdout": OUTPUT_CHARACTERS, "stderr": OUTPUT_CHARACTERS, "rich": RICH_OUTPUT_BYTES}

    def write(self, name: str, text: str) -> None:
        if not text or self.room[name] < 0:
            return
        kept = text if len(text) <= self.room[name] else text[: self.room[name]] + _CUT
        self.room[name] -= len(text)
        if self.items and self.items[-1].get("name") == name:
            self.items[-1]["text"] += kept
        else:
            self.items.append({"output_type": "stream", "name": name, "text": kept})

    def add(self, kind: str, content: dict[str, Any]) -> None:
        if kind == "clear_output":
            self.items.clear()
        elif kind in ("display_data", "execute_result", "error") and len(self.items) < 1_000:
            text = json.dumps(content, default=str)
            self.room["rich"] -= len(text)
            if self.room["rich"] >= 0:
                self.items.append(json.loads(text) | {"output_type": kind})


class _Stream(io.TextIOBase):
    encoding = "utf-8"

    def __init__(self, owner: StudentKernel, name: str) -> None:
        self._owner, self.name = owner, name

    def write(self, text: str) -> int:
        if not isinstance(text, str):
            raise TypeError(f"write() argument must be str, not {type(text).__name__}")
        self._owner.outputs.write(self.name, text)
        return len(text)

    def writable(self) -> bool:
        return True


class StudentKernel:
    """Built once, before any fork, so that a submission does not wait for IPython to start."""

    def __init__(self) -> None:
        owner = self
        self.outputs = _Outputs()
        self._observer: Any = None
        self._busy = False

        class Recording(Session):
            def send(self, stream: Any, msg_or_type: Any, content: Any = None, *_: Any, **__: Any) -> Any:
                whole = isinstance(msg_or_type, dict)
                owner.outputs.add(
                    *((msg_or_type["msg_type"], msg_or_type["content"]) if whole else (msg_or_type, content))
                )

        config = Config(HistoryManager={"enabled": False}, InteractiveShell={"xmode": "Plain"})
        with mock.patch.dict(sys.modules, debugpy=None):  # slow to import, and nobody is there to debug
            __import__("ipykernel.debugger")
            debugger = sys.modules["ipykernel.debugger"]
        sys.modules["ipykernel.debugger"] = debugger
        kernel_class: Any = IPythonKernel
        self.kernel = kernel_class.instance(session=Recording(), config=config, log=logging.Logger("kernel", 100))
        self.kernel.shell_channel_thread = SimpleNamespace(parent_thread=None)
        self.shell: Any = self.kernel.shell
        self.shell.ask_exit = _refuse_to_exit
        self._own_transformers = list(self.shell.input_transformers_cleanup), list(self.shell.input_transformers_post)
        sys.stdout, sys.stderr = _Stream(self, "stdout"), _Stream(self, "stderr")
        sys.path.append("")

    def serve(self, channel: Channel) -> None:
        loop = asyncio.new_event_loop()
        asyncio.set_event_loop(loop)
        signal.signal(signal.SIGINT, self._interrupt)
        while True:
            request, *arguments = channel.receive()
            self.outputs = _Outputs()
            try:
                self._busy = True
                if request == "execute":
                    reply = loop.run_until_complete(self._execute(channel, *arguments))
                else:
                    reply = self._observe(*arguments)
            except KeyboardInterrupt:
                reply = None
            finally:
                self._busy = False
            channel.send("reply", reply)

    def _interrupt(self, *_: object) -> None:
        if self._busy:
            raise KeyboardInterrupt

    async def _execute(self, channel: Channel, source: str, statements: int | None, is_test: bool) -> Any:
        """Run a cell, or only its first `statements`, and tell the grader as each one starts."""
        if is_test:  # what the student did to the way cells are read must not reach a test
            self.shell.input_transformers_cleanup[:], self.shell.input_transformers_post[:] = self._own_transformers
            self.shell.ast_transformers.clear()
        run_code, started = type(self.shell).run_code, 0

        async def run_statement(*args: Any, **kwargs: Any) -> Any:
            nonlocal started
            if started == statements:
                return True
            started += 1
            channel.send("statement", None)
            return await run_code(self.shell, *args, **kwargs)

        self.shell.run_code = run_statement
        reply = await self.kernel.do_execute(source, silent=False)
        if reply["status"] != "ok" and not any(item["output_type"] == "error" for item in self.outputs.items):
            cause = {"ename": reply["ename"], "evalue": reply["evalue"][:2_000], "traceback": []}
            self.outputs.items.append({"output_type": "error", **cause})
        return self.outputs.items

    def _observe(self, request: str, arguments: dict[str, Any]) -> Any:
        from course_utils.checks.observer import Observer
        from course_utils.notebook import journal

        self._observer = self._observer or Observer(journal.active() or journal.start(self.shell))
        return self._observer.serve(request, arguments)


def _refuse_to_exit() -> None:
    raise CourseError("exit() would end the kernel, so it was not carried out.")
