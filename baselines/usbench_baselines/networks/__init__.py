"""The architectures, each with the settings that a recipe gives it."""
