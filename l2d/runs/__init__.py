"""The run folder: its format, and how it is written and opened. Imports no torch."""
