"""Generated training programs, with and without faults that raise no error. PyTorch judges them."""
