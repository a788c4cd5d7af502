"""Running many replicates, keeping them, and judging the analyses by them."""
