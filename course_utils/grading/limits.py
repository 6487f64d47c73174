"""What one submission may use."""

from dataclasses import dataclass

MB = 1_000_000


@dataclass(frozen=True)
class Limits:
    cell_seconds: float = 30
    notebook_seconds: float = 600
    memory_mb: int = 2_000
    disk_mb: int = 256
    processes: int = 64


OUTPUT_CHARACTERS = 100_000
"""Of printed text, for each cell."""
RICH_OUTPUT_BYTES = 3 * MB
"""Of pictures and HTML, for each cell."""
MESSAGE_BYTES = 20 * MB
SUBMISSION_BYTES = 100 * MB
SUBMISSION_FILES = 2_000
