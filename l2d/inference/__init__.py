"""`Predictor`: a run's schema, model and policy together, from new cases to their decisions."""
