import numpy as np
import pytest
from layer_checks import FLOAT, Operand, check_layer, seeds


def cofactors(matrix):
    def minor(row, column):
        return np.linalg.det(np.delete(np.delete(matrix, row, 0), column, 1))

    indices = range(len(matrix))
    return np.array([[(-1) ** (row + column) * minor(row, column) for column in indices] for row in indices])


@pytest.mark.parametrize("lost_rank", [0, 1, 2])
@seeds(8)
def test_adjoint_is_the_adjugate_even_of_a_singular_matrix(rng, lost_rank):
    n = int(rng.integers(lost_rank + 1, 6))
    matrix = rng.integers(-2, 3, (n, n - lost_rank)) @ rng.integers(-2, 3, (n - lost_rank, n))
    operands = [Operand(FLOAT, matrix.astype(np.float32)), Operand(FLOAT, np.eye(n, dtype=np.float32))]
    check_layer("BatchMatMul", operands, cofactors(matrix).T, tuned=False, adjoint_x=True)
