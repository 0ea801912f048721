"""From a request's bytes to a reply's, on the model that the registry says is live."""
