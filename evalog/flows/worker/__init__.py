"""What runs inside a worker process. Every import here adds to the start of every run."""
