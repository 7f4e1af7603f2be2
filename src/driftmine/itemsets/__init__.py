"""Mining and counting itemsets over weighted rows."""
