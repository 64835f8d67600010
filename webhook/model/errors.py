class UserError(Exception):
    """The job cannot be done, for a reason that the message explains in full. Exit status 2."""
