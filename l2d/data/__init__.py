"""Cases, their feedback and the terms of the day; splits and downloads."""
