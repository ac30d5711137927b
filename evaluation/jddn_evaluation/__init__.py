"""Finding pairs of pictures, scoring them and reporting the scores."""
