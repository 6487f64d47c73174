"""Turns an exception into a Failure that shows the student's own lines only."""

import os
import sysconfig
import traceback

from course_utils.model.observed import Failure

MAX_MESSAGE = 2_000
_LIBRARIES = (*(sysconfig.get_path(name) for name in ("stdlib", "purelib")), os.path.dirname(__file__), "<")


def is_students(filename: str) -> bool:
    return filename.startswith("<ipython") or not filename.startswith(_LIBRARIES)


def failure_of(error: BaseException) -> Failure:
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if is_students(frame.filename)]
    lines = [
        f"{os.path.basename(frame.filename) if os.path.isfile(frame.filename) else 'cell'}, line {frame.lineno}"
        f"{'' if frame.name == '<module>' else f', in {frame.name}'}\n    {frame.line}"
        for frame in frames[-8:]
    ]
    message = f"{error.msg} (line {error.lineno})" if isinstance(error, SyntaxError) else str(error)
    return Failure(type(error).__name__, message[:MAX_MESSAGE], "\n".join(lines))
