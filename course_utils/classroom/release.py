"""`course release`: the students' copies."""

import shutil

from course_utils.classroom.leaks import Secrets
from course_utils.errors import CourseError
from course_utils.grading import registration
from course_utils.grading.course import Course
from course_utils.grading.intake import read_folder


def secrets_of(course: Course, assignment: str) -> Secrets:
    return Secrets(cell for cells in registration.source_notebooks(course, assignment).values() for cell in cells)


def release(course: Course, assignment: str) -> None:
    registration.generate(course, assignment)
    folder = course.folder("release", assignment)
    if leaks := list(secrets_of(course, assignment).leaks_in(read_folder(folder, ()))):
        shutil.rmtree(folder)
        raise CourseError(
            f"{assignment} was not released. {leaks[0]}\nMove it out of source/{assignment}, or reword it."
        )
