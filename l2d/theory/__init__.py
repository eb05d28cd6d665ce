"""The search for distributions on which a surrogate misses the Bayes decision."""
