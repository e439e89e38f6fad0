"""Images and loops, read and written one frame at a time."""
