class UserError(Exception):
    """The job cannot be done, for a reason that the message explains in full. Exit status 2."""


class OverBudget(UserError):
    """A repository asks for more work than any real one does. docs/check.md lists the budgets."""
