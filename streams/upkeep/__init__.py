"""Looking after a log as a whole: backing it up, copying it, reading it and rebuilding its tables."""
