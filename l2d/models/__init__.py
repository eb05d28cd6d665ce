"""From cases to estimates: a run's encoder and its model. Only a network imports torch."""
