"""`evisum evaluate`: models, baselines and files of predictions on the same documents."""
