"""A design matrix in which rare indicators are kept sparse."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from paribus.core.arrays import Floats
from paribus.learners.columns import cross_products


@dataclass(frozen=True)
class Design:
    """Both parts have a row for each term, and the dense terms come first."""

    dense: Floats
    sparse: Any = None  # A SciPy array.

    @classmethod
    def of(cls, dense: Floats, rare: Floats) -> "Design":
        if not len(rare):
            return cls(dense)
        from scipy.sparse import csr_array

        return cls(dense, csr_array(rare))

    def times(self, coefficients: Floats) -> Floats:
        """The linear predictor, or a row of them for each row of coefficients."""
        product: Floats = coefficients[..., : len(self.dense)] @ self.dense
        return product if self.sparse is None else product + coefficients[..., len(self.dense) :] @ self.sparse

    def times_own(self, coefficients: Floats) -> Floats:
        """The linear predictor where each row has its own coefficients, (terms, rows)."""
        product: Floats = np.einsum("ij,ij->j", coefficients[: len(self.dense)], self.dense)
        if self.sparse is not None:
            product += self.sparse.multiply(coefficients[len(self.dense) :]).sum(axis=0)
        return product

    def moments(self, values: Floats) -> Floats:
        return self.dense @ values if self.sparse is None else np.append(self.dense @ values, self.sparse @ values)

    def cross_products(self, weight: Floats) -> Floats:
        products = cross_products(self.dense, weight)
        if self.sparse is None:
            return products
        weighted = self.sparse.multiply(weight).tocsr()
        mixed = weighted @ self.dense.T
        return np.block([[products, mixed.T], [mixed, (weighted @ self.sparse.T).toarray()]])
