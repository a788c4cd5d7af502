"""Data like the cohort's, with a known truth."""
