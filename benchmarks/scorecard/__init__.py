"""The one benchmark by which a change to a fit, or to the choice of questions, is judged.

`tasks` loads the data, `rows` lists the conditions, `trial` runs one of them with one seed, and
`report` sums the trials up or compares two runs. docs/results.md has the results.
"""
