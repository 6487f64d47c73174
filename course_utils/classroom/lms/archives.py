"""Tells whose each file is in a zip of submissions from Canvas or Moodle."""

import re
import stat
import zipfile
from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from course_utils.classroom.lms.sheets import System
from course_utils.errors import CourseError
from course_utils.grading.limits import MB, SUBMISSION_BYTES

MAX_BYTES = 5_000 * MB
MAX_ENTRIES = 50_000
_MOODLE = re.compile(r"(?:^|/)(?P<name>[^/]*)_(?P<id>\d+)_assignsubmission_(?P<kind>[a-z]+)(?:_?/|_)(?P<file>.+)")
_CLASH = re.compile(r"-(\d{1,3}|[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12})(?=\.[^.]+$)")


@dataclass(frozen=True)
class Upload:
    entry: zipfile.ZipInfo
    lms_id: str
    owner: str
    filename: str
    attempt: int
    """Grows with each newer upload."""
    late: bool = False


@dataclass
class Contents:
    system: System
    uploads: list[Upload] = field(default_factory=list)
    unplaced: list[tuple[str, str]] = field(default_factory=list)


def path_of(entry: zipfile.ZipInfo) -> str:
    return entry.filename.replace("\\", "/")


def read_contents(archive: zipfile.ZipFile, known_ids: Collection[str], expected_files: Collection[str]) -> Contents:
    """Raises CourseError for an archive that must not be unpacked at all."""
    entries = archive.infolist()
    if len(entries) > MAX_ENTRIES or sum(entry.file_size for entry in entries) > MAX_BYTES:
        raise CourseError(f"The zip holds more than the limit of {MAX_ENTRIES:,} files or {MAX_BYTES // MB:,} MB.")
    for entry in entries:
        if _leaves_folder(path_of(entry)) or stat.S_ISLNK(entry.external_attr >> 16):
            raise CourseError(f"Nothing was imported: {entry.filename!r} in the zip leads out of its folder.")
    entries = [e for e in entries if not e.is_dir() and not re.search(r"(^|/)(__MACOSX/|\.DS_Store$|\._)", path_of(e))]
    contents = Contents("Moodle" if any(_MOODLE.search(path_of(entry)) for entry in entries) else "Canvas")
    readings = {entry: _canvas_readings(entry) for entry in entries if contents.system == "Canvas"}
    id_lengths = Counter(len(found[0].lms_id) for found in readings.values() if len(found) == 1)
    for entry in entries:
        found = (
            _moodle(entry)
            if contents.system == "Moodle"
            else _canvas(entry, readings[entry], known_ids, expected_files, id_lengths)
        )
        if entry.file_size > SUBMISSION_BYTES:
            found = f"It is larger than {SUBMISSION_BYTES // MB} MB."
        if isinstance(found, str):
            contents.unplaced.append((entry.filename, found))
        elif _leaves_folder(found.filename):
            raise CourseError(f"Nothing was imported: {entry.filename!r} in the zip leads out of its folder.")
        else:
            contents.uploads.append(found)
    if not contents.uploads and not any(readings.values()) and contents.system == "Canvas":
        raise CourseError(
            "No file in the zip is named as Canvas or Moodle name submissions. Use the zip as downloaded."
        )
    return contents


def _leaves_folder(path: str) -> bool:
    return path.startswith("/") or ".." in path.split("/") or re.match(r"[A-Za-z]:/", path) is not None


def _moodle(entry: zipfile.ZipInfo) -> Upload | str:
    if not (found := _MOODLE.search(path_of(entry))):
        return "Its name does not say whose it is."
    if found["kind"] != "file":
        return "It is typed-in text, not an uploaded file."
    owner = "" if found["name"] == "Participant" else found["name"]
    return Upload(
        entry, found["id"], owner, found["file"], int("{:04}{:02}{:02}{:02}{:02}{:02}".format(*entry.date_time))
    )


def _canvas_readings(entry: zipfile.ZipInfo) -> list[Upload]:
    """Both a student's name and a file's can hold numbers, so there may be several ways to read one."""
    words = PurePosixPath(path_of(entry)).name.split("_")
    readings = []
    for index in range(1, len(words) - 2):
        if all(re.fullmatch(r"[1-9][0-9]{0,19}", word) for word in words[index : index + 2]):
            late = index > 1 and words[index - 1] in ("LATE", "late")
            owner, filename = "_".join(words[: index - late]), "_".join(words[index + 2 :])
            readings.append(
                Upload(
                    entry,
                    words[index],
                    owner,
                    _CLASH.sub("", filename) if ".ipynb" in filename else filename,
                    int(words[index + 1]),
                    late,
                )
            )
    return readings


def _canvas(
    entry: zipfile.ZipInfo,
    readings: list[Upload],
    known_ids: Collection[str],
    expected_files: Collection[str],
    id_lengths: Counter[int],
) -> Upload | str:
    if re.search(r"\d_(text|link)\.html$", entry.filename):
        return "It is typed-in text or a link, not an uploaded file."
    readings = [reading for reading in readings if reading.late] or readings
    readings = [reading for reading in readings if reading.lms_id in known_ids] or readings
    readings = [reading for reading in readings if reading.filename in expected_files] or readings
    readings = [reading for reading in readings if len(reading.lms_id) in id_lengths] or readings
    if len(readings) > 1:
        return "Its name could belong to more than one user id. Pass --roster."
    return readings[0] if readings else "Its name does not say whose it is."
