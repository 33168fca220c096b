import io

import openpyxl


def workbook(rows, **other_sheets):
    """The bytes of an xlsx file."""
    book = openpyxl.Workbook()
    for sheet, content in [(book.active, rows), *((book.create_sheet(t), c) for t, c in other_sheets.items())]:
        for row in content:
            sheet.append(row)
    out = io.BytesIO()
    book.save(out)
    return out.getvalue()
