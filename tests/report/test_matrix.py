from toolqual.report.matrix import ToolMatrix


def test_large_matrix_keeps_most_confused_tools_and_their_totals():
    counts = {f"t{n:02}": {f"t{n:02}": 100, f"other{n}": n + 1} for n in range(40)}
    matrix = ToolMatrix.from_counts(counts)
    assert [row.expected for row in matrix.rows] == [f"t{n}" for n in range(28, 40)]
    assert matrix.omitted_row_count == 28
    for index, row in enumerate(matrix.rows):
        assert row.cells[index].is_correct
        assert sum(cell.count for cell in row.cells) + row.other_count == sum(counts[row.expected].values())
