"""What test cells use to observe a student's work."""
