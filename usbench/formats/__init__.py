"""Reading and writing people's files. Nothing here knows of tasks or methods."""
