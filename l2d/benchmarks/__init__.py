"""`l2d bench`: a loss against the field's, on a suite of tasks whose results are stored."""
