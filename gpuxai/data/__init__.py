"""From users' tables and files to batches of numbers."""
