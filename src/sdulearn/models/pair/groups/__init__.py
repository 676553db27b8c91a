"""Groups: sets of rows that answers have joined. The questions and the fit find the same ones."""
