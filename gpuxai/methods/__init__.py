"""A file for each method: its step, merge and finish, and its result."""
