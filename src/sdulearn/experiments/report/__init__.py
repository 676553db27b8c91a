"""The report: tables and figures of the selected data sets and methods."""
