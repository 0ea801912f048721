"""One objective, and the algorithms that minimise it. They see only arrays."""
