"""The files of Canvas and Moodle."""
