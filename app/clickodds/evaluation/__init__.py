"""Metrics of predictions against labels. They see only arrays."""
