import contextlib
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import psutil

type Table = Iterator[tuple[object, ...]]


def seconds(action: Callable[[], object], repeats: int = 1) -> float:
    """The median."""
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        action()
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def start(*arguments: object, cwd: Path) -> subprocess.Popen[bytes]:
    program = Path(sys.executable).with_name(str(arguments[0]))
    return subprocess.Popen(
        [program, *map(str, arguments[1:])], cwd=cwd, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
    )


def command(*arguments: object, cwd: Path, repeats: int = 1) -> float:
    """The time of a whole command, start-up included."""

    def once() -> None:
        assert not start(*arguments, cwd=cwd).wait(), arguments

    return seconds(once, repeats)


def command_with_memory(*arguments: object, cwd: Path) -> tuple[float, float]:
    """Seconds, and the peak of all its processes' memory in MB, with shared pages counted once."""
    begun, peak = time.perf_counter(), 0
    process = start(*arguments, cwd=cwd)
    while process.returncode is None:
        used = 0
        with contextlib.suppress(psutil.Error):
            for member in (parent := psutil.Process(process.pid), *parent.children(recursive=True)):
                with contextlib.suppress(psutil.Error):
                    used += member.memory_full_info().pss
        peak = max(peak, used)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(1)
    assert not process.returncode
    return time.perf_counter() - begun, peak / 1e6


def shown(time_taken: float) -> str:
    return f"{time_taken:.1f} s" if time_taken >= 1 else f"{time_taken * 1000:.{int(time_taken < 0.01)}f} ms"
