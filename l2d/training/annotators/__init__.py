"""Fitting the annotator model: the probability that each expert is right, by case and class."""
