"""Plugin contracts, the registry, the settings, and the errors and files that all layers use."""
