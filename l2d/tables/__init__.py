"""Users' tables: reading, typing and writing them."""
