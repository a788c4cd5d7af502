"""One file for each estimator. Each returns arm means with their influence values."""
