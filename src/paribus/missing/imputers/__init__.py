"""One file for each way of drawing a variable's gaps from the other variables."""
