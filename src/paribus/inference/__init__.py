"""From arm means to contrasts, standard errors and intervals."""
