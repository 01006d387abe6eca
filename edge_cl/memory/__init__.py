"""What is kept for replay, and which of it to replay next."""
