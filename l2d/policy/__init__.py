"""From estimates and terms to decisions. Nothing here is handed a test case's label."""
