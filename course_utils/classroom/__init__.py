"""The instructor's commands around grading."""
