"""The report: one page of plots, its tables, and a manifest."""
