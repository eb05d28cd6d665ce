"""A function for each command, and `DeferralClassifier`."""
