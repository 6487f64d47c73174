"""The error that is meant to be read by a person, not debugged."""


class CourseError(Exception):
    """Names what is wrong and what to do about it. Shown without a traceback."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class NotADagError(CourseError, TypeError):
    """Something else was given where a DAG was expected."""
