"""An immutable model: an encoder and its weights. Every interface scores through it."""
