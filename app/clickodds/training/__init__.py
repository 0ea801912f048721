"""From a table and options to a model and its report. Nothing here saves anything."""
