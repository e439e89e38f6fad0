"""Making a task of the user's own data, and removing it. `tasks/own.py` reads what is stored."""
