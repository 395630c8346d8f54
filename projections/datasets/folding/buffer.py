"""The fold's rows on their way into the tables."""

from concurrent.futures import Future, wait

from evalog.projections.datasets.rows import CommitRow, Revision, SheetRow, TraceCopy
from evalog.projections.storage.clickhouse import Database
from evalog.schemas.limits import MIB

_BUFFER_CHARACTERS = 8 * MIB


class RowBuffer:
    """Inserts one batch of rows in the background while the next batch is collected.

    The inserts may finish in any order, because readers see no row until the checkpoint has passed it.
    """

    def __init__(self, database: Database) -> None:
        self._database = database
        self.commits: list[CommitRow] = []
        self._revisions: list[Revision] = []
        self._copies: list[TraceCopy] = []
        self._sheet_rows: list[SheetRow] = []
        self._size = 0
        self._inserts: list[Future[None]] = []

    def add(
        self, revisions: list[Revision], size: int, copies: list[TraceCopy], sheet_rows: list[SheetRow]
    ) -> None:
        self._revisions += revisions
        self._copies += copies
        self._sheet_rows += sheet_rows
        self._size += size + sum(len(row.copy) for row in copies) + sum(len(row.cells) for row in sheet_rows)
        if self._size > _BUFFER_CHARACTERS:
            self.send()

    def send(self) -> None:
        self.await_sent()
        self._inserts = self._database.start_inserts(
            {
                "revisions": self._revisions,
                "commits": self.commits,
                "trace_copies": self._copies,
                "sheet_rows": self._sheet_rows,
            }
        )
        self._revisions, self.commits, self._copies, self._sheet_rows, self._size = [], [], [], [], 0

    def await_sent(self) -> None:
        for insert in wait(self._inserts).done:
            insert.result()
