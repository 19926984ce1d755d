"""Every published table and column, declared once."""
