"""Other programs and machines: clients, markers, monitors and a far renderer."""
