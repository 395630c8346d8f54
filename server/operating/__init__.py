"""What an operator sees of a server or a worker: its health, its metrics and its log lines."""
