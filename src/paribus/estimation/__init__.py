"""The pipeline from a cohort to the records of one analysis."""
