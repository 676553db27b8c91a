"""Tables as people save them, read in chunks and written safely."""
