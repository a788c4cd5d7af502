"""Every error that paribus raises on purpose."""


class ParibusError(Exception):
    """The message says what was found and what to do next."""


class PlanError(ParibusError):
    """The question, an analysis or the plan file is not valid."""


class DataError(ParibusError):
    """The data cannot be read, or cannot answer the question."""


class FitError(ParibusError):
    """A model could not be fitted."""
