"""One folder for each product. Its `product.py` declares its steps, released key, settings and baseline."""
