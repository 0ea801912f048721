"""Work that needs the training code, kept out of the processes that score."""
