"""From a plan to a stored run: sources of cases, the learners, and the torch loop."""
