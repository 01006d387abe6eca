"""`run`: one process that answers at once, and learns in the time left over."""
