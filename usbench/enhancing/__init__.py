"""Running a method on people's own images and RF."""
