"""From raw values to the weights they select. Training and every way of scoring share this code."""
