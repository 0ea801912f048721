"""The one reader of files, for training, scoring and inspection."""
