"""Where input lies: paths on any file system, what a source is, and how it is known again."""
