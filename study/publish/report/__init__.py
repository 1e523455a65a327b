"""A study's report: its records as plain tables, the statistics of `analysis` on them, and one page with it all."""
