"""`evisum study`: sheets for the papers' human studies, and their scores."""
