"""ROW-BASIS: independent rows and columns of a sparse integer matrix, by several methods."""
