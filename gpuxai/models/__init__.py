"""Models: what methods may ask of one, and a reader for each library."""
