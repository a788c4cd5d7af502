"""What the user asks for: the question, the analyses and the plan."""
