"""The figures and exercises of single lessons. They change with the lessons, so do not build on them."""
