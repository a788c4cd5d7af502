"""Censored follow-up: risk sets, pseudo-observations, Cox models and censoring weights."""
