"""The study's figures, as SVG. Each function draws on the figure that it is handed."""
