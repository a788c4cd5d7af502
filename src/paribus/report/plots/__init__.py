"""Figures, drawn from the tables that users hold. They never use pyplot, and show no person's value."""
