"""The built-in experts."""
