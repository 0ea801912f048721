"""Other servers' protocols. Each turns its request into a batch for the one scorer, and words its reply."""
