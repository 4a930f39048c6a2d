"""A block's values as arrays, with the sums and votes that methods take over them."""
