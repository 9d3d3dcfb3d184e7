"""A postprocessor that refuses to copy operands during a call, for a device with little memory to spare."""

import hone


class NoCopies(hone.Postprocessor):
    def apply(self, trace: hone.Trace) -> bool:
        return not any(step.kind == "pack" for step in trace.steps) or not any(
            nest.is_copy for nest in trace.loops()
        )
