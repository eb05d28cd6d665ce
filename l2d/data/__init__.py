"""From a data set and its experts to the split cases that training sees."""
