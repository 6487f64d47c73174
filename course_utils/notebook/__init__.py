"""What course_utils adds to a running kernel."""
