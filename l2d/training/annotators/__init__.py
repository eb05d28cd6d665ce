"""Who is good at what: fitting the chance that each expert is right, by case and class."""
