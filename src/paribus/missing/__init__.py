"""What is done about gaps."""
