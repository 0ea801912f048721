"""Models in the caller's own process: loaded from an artifact, or converted from scikit-learn."""
