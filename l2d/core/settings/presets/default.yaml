# The data set's own defaults. With no data set, a small WRN on digits.
