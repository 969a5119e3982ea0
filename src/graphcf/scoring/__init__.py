"""Scorers and their stored form. Evaluation and serving both rank with them."""
