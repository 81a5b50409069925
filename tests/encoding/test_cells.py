import numpy as np
import pandas as pd
from numpy.testing import assert_array_equal

from qmc_qiskit.encoding import cells


def test_a_category_is_known_in_either_unicode_form_and_with_a_decimal_zero():
    column = pd.Series(["e\u0301", "2.0", "02", "2.5", "NA"])
    codes = cells.category_codes(column, ("2", "\u00e9"), -1)
    assert_array_equal(codes, [1, 0, -1, -1, np.nan])


def test_forms_that_the_fit_told_apart_stay_apart():
    assert cells.category_codes(pd.Series(["1", "1.0"]), ("1", "1.0"), -1).tolist() == [0, 1]
