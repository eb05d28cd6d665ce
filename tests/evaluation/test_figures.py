"""More of the forecast's figures, each against a count by hand."""
