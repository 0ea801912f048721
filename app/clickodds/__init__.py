"""A click-probability service built on logistic regression."""

__version__ = "0.1.0"
