"""What the server does, free of any protocol. Every method blocks, and raises EvalogError."""
