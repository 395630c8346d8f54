"""What operators use: health, metrics, the process's log, and the event log itself."""
