"""A run's settings, the presets that fill them in, and the specs that name parts."""
