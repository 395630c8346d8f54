"""Where the SDK tells the pytest plugin of gates that failed. It lets each work without loading the other."""


class FailedGate:
    def __init__(self, report: str) -> None:
        self.report = report
        self.was_read = False


# A list for each test or fixture that is running, the innermost last. Outside pytest there is none.
watches: list[list[FailedGate]] = []
