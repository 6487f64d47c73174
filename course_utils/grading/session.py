"""One submission's kernel, brought back whenever the student's code takes it down."""

import contextlib
import time
from typing import Any

from course_utils.grading.kernels import Kernel, KernelFactory, KernelInterruptedError, KernelLostError
from course_utils.grading.limits import Limits

MAX_RESTARTS = 12


class StoppedError(Exception):
    """The work was cut short. The message completes "The cell ..."."""


class Session:
    def __init__(self, factory: KernelFactory, files: dict[str, bytes], limits: Limits) -> None:
        self._factory, self._files, self._limits = factory, files, limits
        self._deadline = time.monotonic() + limits.notebook_seconds
        self._kernel: Kernel | None = None
        self._starts = 0
        self._history: list[tuple[Any, ...]] = []
        self.gave_up = False
        self.stops_while_observed: list[str] = []

    def execute(self, source: str, *, is_test: bool = False) -> Any:
        """The cell's outputs, as the kernel tells them."""
        kernel = self._ready()
        try:
            outputs = self._ask(kernel, "execute", source, None, is_test)
        except StoppedError:
            # What the cell did before the fatal statement is still the student's work.
            self._history.append(("execute", source, max(kernel.statements_started - 1, 0), is_test))
            raise
        self._history.append(("execute", source, None, is_test))
        return outputs

    def observe(self, request: str, arguments: dict[str, Any]) -> tuple[str, Any]:
        if request == "end" and not self._kernel:
            return "ok", None
        try:
            reply = self._ask(self._ready(), "observe", request, arguments)
        except StoppedError as stop:
            self.stops_while_observed.append(str(stop))
            return "refused", f"Your code {stop}."
        if request == "begin":
            self._history.append(("observe", request, arguments))
        return reply if isinstance(reply, tuple) and len(reply) == 2 else ("refused", "The kernel gave no answer.")

    def _ask(self, kernel: Kernel, *request: object) -> Any:
        try:
            return kernel.ask(
                *request, seconds=max(min(self._limits.cell_seconds, self._deadline - time.monotonic()), 1)
            )
        except KernelInterruptedError as interruption:
            raise StoppedError(str(interruption)) from None
        except KernelLostError as loss:
            self.close()
            raise StoppedError(str(loss)) from None

    def _ready(self) -> Kernel:
        while True:
            if self._starts > MAX_RESTARTS or time.monotonic() > self._deadline:
                self.gave_up = True
                raise StoppedError("was not run: the notebook had used up its time or its restarts")
            if self._kernel:
                return self._kernel
            self._starts += 1
            kernel = self._kernel = self._factory.start(self._files, self._limits)
            for request in list(self._history):
                with contextlib.suppress(StoppedError):
                    self._ask(kernel, *request)
                if not self._kernel:
                    self._history.remove(request)
                    break

    def close(self) -> None:
        if self._kernel:
            self._kernel.close()
        self._kernel = None
