"""Everything that leaves the program: figures, tables, reports, saved analyses."""
