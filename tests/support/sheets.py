"""An exported sheet, as a person edits it."""

import csv

import openpyxl


class Sheet:
    """A CSV file or a workbook. Rows are named by their record's id, and columns by their heading without its note."""

    def __init__(self, path):
        self.path = path
        if path.suffix == ".xlsx":
            values = openpyxl.load_workbook(path).active.values
            self.header, *self.rows = [["" if cell is None else cell for cell in row] for row in values]
        else:
            with path.open(encoding="utf-8-sig", newline="") as file:
                self.header, *self.rows = csv.reader(file)

    @classmethod
    def exported(cls, dataset, path):
        dataset.export(path)
        return cls(path)

    @property
    def columns(self):
        return [heading.partition(" (")[0] for heading in self.header]

    @property
    def ids(self):
        return [row[self.columns.index("dataset_record_id")] for row in self.rows]

    def _row(self, row):
        return self.rows[row if isinstance(row, int) else self.ids.index(row)]

    def get(self, row, column):
        return self._row(row)[self.columns.index(column)] if column in self.columns else ""

    def set(self, row, column, value):
        """A row with no id is named by its index. A column is added if need be."""
        if column not in self.columns:
            self.header.append(column)
            for each in self.rows:
                each.append("")
        self._row(row)[self.columns.index(column)] = value
        return self

    def add_row(self, cells):
        self.rows.append([""] * len(self.header))
        for column, value in cells.items():
            self.set(-1, column, value)
        return self

    def delete_column(self, column):
        at = self.columns.index(column)
        for row in (self.header, *self.rows):
            del row[at]
        return self

    def save(self, path=None, by=None):
        """Returns the path. `by` is the user name that a spreadsheet would write into a workbook."""
        path = path or self.path
        if path.suffix == ".xlsx":
            book = openpyxl.Workbook()
            book.properties.lastModifiedBy = by
            for row in (self.header, *self.rows):
                book.active.append(row)
            book.save(path)
        else:
            with path.open("w", encoding="utf-8", newline="") as file:
                csv.writer(file).writerows((self.header, *self.rows))
        return path
