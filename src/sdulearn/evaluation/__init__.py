"""How good a fitted model is: clean, attacked and certified."""
