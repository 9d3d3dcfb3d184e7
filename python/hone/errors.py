class HoneError(Exception):
    """Any of the errors below."""


class InputError(HoneError, ValueError):
    """A kernel, an option or an argument is at fault, and the message says how."""


class DaemonError(HoneError, RuntimeError):
    """The daemon cannot be reached, or cannot do what was asked."""


class JobFailed(HoneError, RuntimeError):
    """A job ended in the state `failed`."""


class TrialError(HoneError):
    """Raised by a builder or a runner, it fails one trial. Any other exception there fails the job."""
